"""Installed copies, timed processes, and the table of results."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tests.bench.generate import registry
from tests.support import PROJECT

PEER = "agentspec-alpibru==0.5.*"
# A child's peak memory starts at its parent's, so a small process stands between this one and the command.
_STOPWATCH = """
import os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    """Wall time, and the peak memory of the largest process."""

    seconds: float
    megabytes: float = 0


class Result(NamedTuple):
    """`value` is held to `most` or to `least`. With neither it is only reported."""

    work: str
    figures: str
    value: float
    unit: str = "x"
    most: float | None = None
    least: float | None = None

    @property
    def is_met(self):
        return (self.most is None or self.value <= self.most) and self.value >= (self.least or 0)

    def __str__(self):
        bound = f"<= {self.most}" if self.most else f">= {self.least}" if self.least else None
        verdict = f"{bound}{self.unit} | {'met' if self.is_met else 'MISSED'}" if bound else "none | "
        return f"| {self.work} | {self.figures} | {self.value:.3g}{self.unit} | {verdict} |"


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("us", 1e-6)):
        if seconds >= size or unit == "us":
            return f"{seconds / size:.3g} {unit}"
    raise AssertionError


def ratio(work, one, other, **target):
    return Result(work, f"{duration(one)} / {duration(other)}", one / other, **target)


def in_turns(rounds, *measures):
    """Take turns, so that a change in the machine's speed hits all alike. Returns each one's median cost."""
    costs = zip(*([measure() for measure in measures] for _ in range(rounds)), strict=True)
    return [Cost(median(c.seconds for c in own), max(c.megabytes for c in own)) for own in costs]


@dataclass
class Bench:
    """`folder` is kept between runs, and `scratch` is not. `large` names the larger registry."""

    folder: Path
    scratch: Path
    large: str
    rounds: int
    peer_venv: Path | None = None

    def registry(self, name):
        return registry(self.large if name == "large" else name, self.folder)

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.scratch))

    @cached_property
    def ours(self):
        """The programs of this checkout, installed as a user would have them: with bytecode."""
        return self._install("installed", PROJECT)

    @cached_property
    def peer(self):
        return self.peer_venv / "bin" if self.peer_venv else self._install("peer", PEER)

    def _install(self, name, requirement):
        programs = self.folder / name / "bin"
        if not (programs / "pip").exists():
            subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
        quietly = ("--quiet", "--disable-pip-version-check")
        subprocess.run([programs / "pip", "install", *quietly, requirement], check=True)
        return programs

    def user(self, **env):
        return User(self, self.new_folder(), env)


@dataclass
class User:
    """A working folder and a home of its own: no pins, no caches."""

    bench: Bench
    folder: Path
    env: dict

    @property
    def _setting(self):
        env = os.environ | {"AGENTSPEC_HOME": str(self.folder / "home")} | self.env
        return {"cwd": self.folder, "env": env, "text": True}

    def start(self, *command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(command, **pipes, **self._setting)

    def run(self, *command):
        command = [str(part) for part in command]
        done = subprocess.run(command, capture_output=True, **self._setting)
        if done.returncode:
            raise RuntimeError(f"{command[-8:]} ended with status {done.returncode}:\n{done.stderr}")
        return done.stdout

    def time(self, *command):
        return Cost(*map(float, self.run(sys.executable, "-S", "-c", _STOPWATCH, *command).split()))

    def agentspec(self, *arguments):
        return self.time(self.bench.ours / "agentspec", *arguments)

    def json(self, *arguments):
        return json.loads(self.run(self.bench.ours / "agentspec", *arguments, "--json"))
