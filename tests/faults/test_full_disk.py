"""A disk that fills up during a command: a real tmpfs where mounting is allowed, and refused writes."""

import errno
import os
import subprocess
import tempfile
from itertools import count
from random import Random

import pytest

from tests.faults.processes import fork, on_each_write, wait
from tests.faults.world import COMMANDS, IS_LONG, ROUTES, world_in
from tests.support import program

PAGE = 4096
UNAVAILABLE = 3


@pytest.fixture
def small_disk(tmp_path, monkeypatch):
    """A file system of its own, for the registry, every home and working folder, and temporary files."""
    disk = tmp_path / "disk"
    disk.mkdir()
    mounting = [program("mount"), "-t", "tmpfs", "-o", "size=32m", "tmpfs", disk]
    if subprocess.run(mounting, capture_output=True).returncode:
        pytest.skip("this account may not mount a tmpfs")
    try:
        (disk / "tmp").mkdir()
        monkeypatch.setenv("TMPDIR", str(disk / "tmp"))
        monkeypatch.setattr(tempfile, "tempdir", None)
        yield disk
    finally:
        subprocess.run([program("umount"), "--lazy", disk], check=True)


def run_on_failing_disk(job):
    result = job.machine.run(*job.arguments, status=None)
    assert result.status == 0 or (result.status == UNAVAILABLE and "hint: " in result.stderr), result.text
    return result.status


@pytest.mark.parametrize("route", ROUTES if IS_LONG else ["clone"])
def test_a_command_with_too_little_room_finishes_once_there_is_more(route, small_disk, record_property):
    random, ballast, failures = Random(route), small_disk / "ballast", 0
    with world_in(small_disk, route, random) as world:
        for command in COMMANDS if IS_LONG else ("retro", "push"):
            pages = 0
            for _ in count() if IS_LONG else range(2):
                job = getattr(world, command)()
                with ballast.open("wb") as file:
                    os.posix_fallocate(file.fileno(), 0, (os.statvfs(small_disk).f_bavail - pages) * PAGE)
                print(job.arguments, f"with {pages} pages free")
                status = run_on_failing_disk(job)
                ballast.unlink()
                assert status or pages, "the disk was full, and yet the command wrote"
                world.recover(job, was_reported_done=status == 0)
                if status == 0:
                    break
                failures += 1
                pages += random.randint(1, 2 + pages // 2 if IS_LONG else 30)
    record_property("failures", failures)


@pytest.mark.parametrize("command", COMMANDS if IS_LONG else ["pull"])
def test_a_command_whose_writes_start_to_fail_finishes_when_repeated(command, tmp_path, record_property):
    random, failures = Random(command), 0
    with world_in(tmp_path, "bare", random) as world:
        for first_failure in count(1, 4) if IS_LONG else [random.randint(3, 10)]:
            job = getattr(world, command)()
            status = wait(fork(lambda: run_with_failing_writes(job, first_failure)))  # noqa: B023
            assert status in (0, UNAVAILABLE)
            world.recover(job, was_reported_done=status == 0)
            if status == 0:
                break
            failures += 1
    assert failures
    record_property("failures", failures)


def run_with_failing_writes(job, first_failure):
    writes = count(1)

    def refuse(path):
        if next(writes) >= first_failure:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path)

    on_each_write(refuse)
    return run_on_failing_disk(job)
