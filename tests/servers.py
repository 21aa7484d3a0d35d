"""Real servers on loopback: plain files, `git http-backend` and sshd."""

import base64
import getpass
import os
import shlex
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import pytest

from tests.support import git, program

USER = "team"


@contextmanager
def serving(server):
    thread = threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True)
    thread.start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
        thread.join()


class _FileHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextmanager
def file_server(folder):
    """Serve a folder with Python's plain file server, and yield its URL."""
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), partial(_FileHandler, directory=folder))) as server:
        yield f"http://127.0.0.1:{server.server_port}"


class HttpGitServer(ThreadingHTTPServer):
    """`bytes_sent` and `requests` count answers from git; a test may reset them, or change `config`."""

    def __init__(self, root, password, allow_filter):
        super().__init__(("127.0.0.1", 0), _GitHandler)
        self.root, self.password = Path(root), password
        self.config = {
            "uploadpack.allowFilter": str(allow_filter),
            "uploadpack.allowAnySHA1InWant": str(allow_filter),
            "http.receivepack": "true",
        }
        self.old_protocol = False
        self.bytes_sent = self.requests = 0
        self._allowance, self._once = None, False
        self._counting = threading.Lock()

    def url(self, name, with_password=False):
        credentials = f"{USER}:{self.password}@" if with_password else ""
        return f"http://{credentials}127.0.0.1:{self.server_port}/{name}"

    def cut_after(self, count, once=False):
        """Send `count` more bytes, then drop that connection and, unless `once`, all later ones.

        `cut_after(None)` mends the line.
        """
        self._allowance, self._once = count, once

    def allowed_part(self, body):
        with self._counting:
            part = body[: self._allowance]
            if self._allowance is not None:
                self._allowance = None if self._once and part != body else self._allowance - len(part)
            self.bytes_sent += len(part)
            self.requests += 1
            return part


class _GitHandler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        body = self._body()
        expected = "Basic " + base64.b64encode(f"{USER}:{self.server.password}".encode()).decode()
        if self.server.password is not None and self.headers["Authorization"] != expected:
            self._answer({"Status": "401", "WWW-Authenticate": 'Basic realm="git"'}, b"", b"")
            return
        path, _, query = self.path.partition("?")
        env = os.environ | {
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": "" if self.server.old_protocol else self.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "CONTENT_LENGTH": str(len(body)),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        settings = [part for item in self.server.config.items() for part in ("-c", "=".join(item))]
        command = ["git", *settings, "http-backend"]
        output = subprocess.run(command, input=body, env=env, cwd=self.server.root, capture_output=True)
        head, _, answer = output.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self._answer(headers, answer, self.server.allowed_part(answer))

    do_POST = do_GET

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline().strip() or b"0", 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _answer(self, headers, body, sent):
        with suppress(ConnectionError):
            self.send_response(int(headers.pop("Status", "200")[:3]))
            for name, value in (headers | {"Content-Length": str(len(body))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(sent)


def http_git_server(root, password=None, allow_filter=True):
    """Serve the bare repositories under `root` at `server.url(name)`. The user's name is `USER`."""
    return serving(HttpGitServer(root, password, allow_filter))


@dataclass
class SshGitServer:
    root: Path
    host: str
    config: Path

    def url(self, name):
        return f"{self.host}:{self.root / name}"


class _SshHandler(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        subprocess.run(
            self.server.command, stdin=self.request, stdout=self.request, stderr=subprocess.DEVNULL
        )


@contextmanager
def ssh_git_server(root, host="registry-host"):
    """Serve the repositories under `root` at `server.url(name)`, a host that only an ssh config knows.

    While it runs, `GIT_SSH_COMMAND` names that config: ssh finds the usual one by account, not by $HOME.
    """
    sshd, keygen, ssh = program("sshd"), program("ssh-keygen"), program("ssh")
    if os.getuid() == 0:
        with suppress(OSError):
            os.makedirs("/run/sshd", exist_ok=True)  # sshd's empty jail, which its service usually makes
    with (
        TemporaryDirectory() as name,
        socketserver.ThreadingTCPServer(("127.0.0.1", 0), _SshHandler) as server,
    ):
        folder = Path(name)
        for key in ("host", "user"):
            subprocess.run([keygen, "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        (folder / "known_hosts").write_text(f"{host} {(folder / 'host.pub').read_text()}")
        path = f"{git(folder, '--exec-path')}:{os.environ['PATH']}"
        (folder / "sshd_config").write_text(
            f"HostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\nStrictModes no\nUsePAM no\n"
            "PasswordAuthentication no\nKbdInteractiveAuthentication no\nPermitUserRC no\n"
            "DisableForwarding yes\nAcceptEnv GIT_PROTOCOL\n"
            f'SetEnv "PATH={path}" HOME={folder} GIT_CONFIG_NOSYSTEM=1\n'
        )
        (folder / "config").write_text(
            f"Host {host}\nHostName 127.0.0.1\nPort {server.server_address[1]}\nUser {getpass.getuser()}\n"
            f"IdentityFile {folder}/user\nIdentitiesOnly yes\nIdentityAgent none\nHostKeyAlias {host}\n"
            f"UserKnownHostsFile {folder}/known_hosts\nKexAlgorithms curve25519-sha256\n"
        )
        server.command = [sshd, "-i", "-e", "-f", folder / "sshd_config"]
        command = [ssh, "-F", str(folder / "config")]
        with serving(server), mock.patch.dict(os.environ, GIT_SSH_COMMAND=shlex.join(command)):
            login = subprocess.run([*command, "-n", "-oBatchMode=yes", host, "true"], capture_output=True)
            if login.returncode:
                pytest.skip(f"sshd does not let this account log in: {login.stderr.decode().strip()}")
            yield SshGitServer(Path(root).absolute(), host, folder / "config")
