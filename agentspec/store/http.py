"""GET over HTTP, bounded in time, size, retries and redirects. Nothing fetched is trusted here."""

import http.client
import io
import socket
import ssl
import time
import urllib.request
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

from agentspec.core import limits
from agentspec.core.errors import InputError, UnavailableError, VerificationError

_REDIRECTS = (301, 302, 303, 307, 308)
_ABSENT = (404, 410)
_PASSING_FAULTS = (408, 429, 500, 502, 503, 504)
_FIRST_PAUSE_SECONDS = 0.25
_HEADERS = {"Accept": "application/json", "Cache-Control": "no-cache", "User-Agent": "agentspec"}
_TRY_AGAIN = "Check the URL and the network, then run this again."


def is_http(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def check_url(url: str) -> str:
    """Return the URL as it is sent. Raises InputError, without echoing it: it may hold a password."""
    try:
        parts = urlsplit(url)
        is_valid = (
            is_http(url) and url.isprintable() and (parts.hostname or "").encode("idna") and parts.port != 0
        )
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InputError(
            "this is not an http or https URL", "Give one such as https://example.org/feed.json."
        )
    if "@" in parts.netloc:
        raise InputError("a feed's URL cannot hold a user name or password", "Leave them out.")
    path, query = (quote(part, safe="%/:=&?~+!$,;'@()*[]") for part in (parts.path, parts.query))
    return parts._replace(path=path, query=query, fragment="").geturl()


def shown(url: str) -> str:
    """Leave out the query, which may hold a token."""
    return url.partition("?")[0]


class _TimedSocket(io.RawIOBase):
    """Checks the deadline before each read, so that a server cannot hold on by sending a byte at a time."""

    def __init__(self, connected: socket.socket, deadline: float) -> None:
        self._stream, self._deadline = connected.makefile("rb", buffering=0), deadline

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        if time.monotonic() > self._deadline:
            raise TimeoutError("timed out")
        return self._stream.readinto(buffer)

    def close(self) -> None:
        self._stream.close()
        super().close()


class _Handler(urllib.request.HTTPHandler, urllib.request.HTTPSHandler):
    def __init__(self, deadline: float) -> None:
        super().__init__()
        self._deadline = deadline

    def do_open(self, http_class: Any, req: Any, **options: Any) -> http.client.HTTPResponse:
        def respond(connected: socket.socket, *arguments: Any, **named: Any) -> http.client.HTTPResponse:
            timed: Any = _TimedSocket(connected, self._deadline)
            return http.client.HTTPResponse(timed, *arguments, **named)

        def connect(host: str, **named: Any) -> Any:
            connection = http_class(host, **named)
            connection.response_class = respond
            return connection

        return super().do_open(connect, req, **options)


class Visit:
    """The requests of one visit to one feed, which share a deadline and an allowance of bytes."""

    def __init__(self) -> None:
        self._deadline = time.monotonic() + limits.SYNC_SECONDS
        self._bytes_left = limits.SYNC_BYTES
        # No handler for file: or ftp:, and none that follows redirects by itself.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.ProxyHandler())
        self._opener.add_handler(_Handler(self._deadline))

    def get(self, url: str, limit: int) -> bytes | None:
        """Return the body, or None if there is no such file.

        Raises UnavailableError, or VerificationError for a body larger than `limit`.
        """
        url = check_url(url)
        for _ in range(limits.HTTP_REDIRECTS + 1):
            status, location, body = self._with_retries(url, limit)
            if status == 200:
                return body
            if status in _ABSENT:
                return None
            if status not in _REDIRECTS:
                raise UnavailableError(f"the server answered {status}", _TRY_AGAIN, path=shown(url))
            url = _redirected(url, location)
        raise UnavailableError("the server redirects too many times", _TRY_AGAIN, path=shown(url))

    def _with_retries(self, url: str, limit: int) -> tuple[int, str, bytes]:
        fault = f"the visit took longer than the limit of {limits.SYNC_SECONDS} seconds"
        for attempt in range(limits.HTTP_ATTEMPTS):
            if time.monotonic() > self._deadline:
                break
            if attempt:
                time.sleep(_FIRST_PAUSE_SECONDS * 2 ** (attempt - 1))
            try:
                answer = self._request(url, limit)
            except (OSError, http.client.HTTPException, ValueError) as error:
                cause = getattr(error, "reason", error)
                fault = f"cannot fetch it: {str(cause)[:200] or type(cause).__name__}"
                if isinstance(cause, ssl.SSLCertVerificationError):
                    break
            else:
                if answer[0] not in _PASSING_FAULTS:
                    return answer
                fault = f"the server answered {answer[0]}"
        raise UnavailableError(fault, _TRY_AGAIN, path=shown(url))

    def _request(self, url: str, limit: int) -> tuple[int, str, bytes]:
        request = urllib.request.Request(url, headers=_HEADERS)
        response = self._opener.open(request, timeout=limits.HTTP_SILENCE_SECONDS)
        if response is None:
            raise OSError("the proxy's scheme is not supported")
        with response:
            if response.status != 200:
                return response.status, response.headers.get("Location", ""), b""
            body = bytearray()
            while len(body) + (response.length or 0) <= limit and (chunk := response.read(1 << 16)):
                body += chunk
                self._spend(len(chunk), url)
            if len(body) + (response.length or 0) > limit:
                raise VerificationError(
                    f"the answer is larger than the limit of {limit} bytes",
                    "Check the URL, or ask the feed's publisher for smaller pages.",
                    path=shown(url),
                )
            if response.length:
                raise ConnectionError("the connection was cut")
            return 200, "", bytes(body)

    def _spend(self, size: int, url: str) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise UnavailableError(
                f"the feed sent more than the limit of {limits.SYNC_BYTES} bytes in one visit",
                "Join it with --from-checkpoint.",
                path=shown(url),
            )


def _redirected(url: str, location: str) -> str:
    try:
        target = check_url(urljoin(url, location) if location else "")
    except ValueError as error:
        raise UnavailableError(
            "the server redirects to something that is not a plain http or https URL",
            _TRY_AGAIN,
            path=shown(url),
        ) from error
    if url.startswith("https:") and not target.startswith("https:"):
        raise UnavailableError("the server redirects from https to http", _TRY_AGAIN, path=shown(url))
    return target
