"""Run the CLI in a fork of this warm process, so that a fault lands in the work and not in start-up."""

import os
import signal
import subprocess
import sys
import time
import traceback
import warnings
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

_CRASHED = 99


def fork(function):
    """Call `function` in a new process, whose exit status is what it returns."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pid = os.fork()
    if pid:
        return pid
    status = _CRASHED
    try:
        status = function() or 0
    except BaseException:
        os.write(2, traceback.format_exc().encode())
    finally:
        os._exit(status)


def wait(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def on_each_write(callback):
    """Call `callback(path)` before this process changes a file or folder. It cannot be undone."""

    def hook(event, arguments):
        if event == "open":
            is_write = not isinstance(arguments[0], int) and arguments[2] & os.O_ACCMODE
        elif event == "os.mkdir":
            is_write = not os.path.isdir(arguments[0])
        elif event in ("os.remove", "os.rmdir"):
            is_write = arguments[1] in (None, -1)  # not each file of a scratch folder
        else:
            is_write = event in ("os.rename", "os.link", "sqlite3.connect")
        if is_write and arguments[0] != os.devnull:
            callback(arguments[0])

    sys.addaudithook(hook)


def _on_each_git(callback):
    start = subprocess.Popen.__init__

    def started(process, *arguments, **options):
        start(process, *arguments, **options)
        callback(process.pid)

    subprocess.Popen.__init__ = started


class Aim(NamedTuple):
    """Kill `delay` seconds after the `number`-th "write" or start of "git"."""

    at: str
    number: int
    delay: float = 0
    spares_git: bool = False


class Outcome(NamedTuple):
    was_killed: bool
    chances: int
    git_was_running: bool


def _is_child(pid, parent):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1] == str(parent)
    return False


def run_and_kill(job, aim):
    """SIGKILL a job where `aim` says, unless it has ended by then."""
    reading, writing = os.pipe()

    def victim():
        writes = count(1)

        def before_write(_):
            os.write(writing, b"write\n")
            if aim == Aim("write", next(writes)):
                os.kill(os.getpid(), signal.SIGKILL)

        on_each_write(before_write)
        _on_each_git(lambda pid: os.write(writing, b"git %d\n" % pid))
        job.machine.run(*job.arguments)

    pid, said, gits = fork(victim), "", []
    os.close(writing)
    with open(reading, "rb", buffering=0) as pipe:
        while said.count(aim.at) < aim.number and (more := pipe.read(4096)):
            said += more.decode()
        if aim.delay and said.count(aim.at) >= aim.number:
            time.sleep(aim.delay)
            # A stopped process neither starts nor reaps children, so their ids stay theirs.
            os.kill(pid, signal.SIGSTOP)
            os.waitid(os.P_PID, pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            os.set_blocking(reading, False)
            said += (pipe.read(65536) or b"").decode()
            gits = [int(word) for word in said.split() if word.isdigit() and _is_child(word, pid)]
            for git in () if aim.spares_git else gits:
                with suppress(ProcessLookupError):
                    os.killpg(git, signal.SIGKILL)  # each git leads a group of its own
            os.kill(pid, signal.SIGKILL)
        status = wait(pid)
    assert status in (0, -signal.SIGKILL), f"{job.arguments} failed by itself; see its stderr"
    return Outcome(status != 0, said.count(aim.at), bool(gits))
