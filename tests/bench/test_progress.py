import os

import pytest


def test_verify_draws_a_bar_on_a_terminal_and_nowhere_else(me, served, about):
    terminal, its_end = pytest.importorskip("pty").openpty()
    with me.spawn("verify", served, "--no-cache", "--trust", about["root"], stderr=its_end) as process:
        assert "Verified" in process.stdout.read()
    os.set_blocking(terminal, False)
    drawn = os.read(terminal, 1 << 16).decode()
    os.close(terminal)
    os.close(its_end)

    assert "Verifying" in drawn and "100%" in drawn
    assert me.run("verify", served, "--no-cache").stderr == ""
