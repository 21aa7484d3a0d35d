"""Work on one machine, against agentspec-alpibru 0.5."""

import json
from pathlib import Path
from random import Random
from statistics import median

from agentspec.manifest.rendering import render_manifest
from tests.bench import samples
from tests.bench.harness import in_turns, ratio

_STARTS = 25


def _author(bench):
    user = bench.user()
    (user.folder / "coder.agent").write_text(render_manifest(samples.manifest(Random(1), "coder").data))
    return user


def _retro_loop(bench, programs):
    user, random = _author(bench), Random(1)
    (user.folder / "sprints.json").write_text(json.dumps([samples.feedback(random) for _ in range(1007)]))
    script = Path(__file__).with_name("retro_loop.py")
    return user.start(programs / "python", script, "coder.agent", "sprints.json")


def retro(bench):
    with _retro_loop(bench, bench.ours) as ours, _retro_loop(bench, bench.peer) as theirs:
        times = {ours: [], theirs: []}
        for loop in times:
            assert loop.stdout.readline(), f"{loop.args} failed"
        # In turns, so that a change in the machine's speed hits both alike.
        for loop in [*times] * 3:
            print(file=loop.stdin, flush=True)
            times[loop] += json.loads(loop.stdout.readline())
    (early, late), (_, peer) = (map(median, zip(*pairs, strict=True)) for pairs in times.values())
    yield ratio("`process_retro`: sprint 1,000 / sprint 10", late, early, most=1.5)
    yield ratio("`process_retro` at sprint 1,000: agentspec-alpibru / ours", peer, late, least=20)


def start(bench):
    user = _author(bench)
    for arguments, most in ((["--help"], 0.25), (["validate", "coder.agent"], 0.5)):
        runs = [lambda p=p, a=arguments: user.time(p / "agentspec", *a) for p in (bench.ours, bench.peer)]
        ours, peer = in_turns(_STARTS, *runs)
        yield ratio(f"`{arguments[0]}`: ours / agentspec-alpibru", ours.seconds, peer.seconds, most=most)


def search(bench):
    user, (path, about) = _author(bench), bench.registry("large")
    words = ("search", "review", "code", "--registry", path, "--trust", about["root"])
    first = user.agentspec(*words)
    again, validate = in_turns(
        _STARTS, lambda: user.agentspec(*words), lambda: user.agentspec("validate", "coder.agent")
    )
    yield ratio(
        f"repeated `search` of {about['agents']:,} agents / `validate`",
        again.seconds,
        validate.seconds,
        most=2,
    )
    yield ratio("first `search` / repeated", first.seconds, again.seconds)
