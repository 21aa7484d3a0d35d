import random
import subprocess
import sys
from itertools import groupby, pairwise, product

import pytest

from agentspec.core.canonical import parse_stored, stored
from agentspec.core.schemas import first_violation
from agentspec.dcp import Competence
from agentspec.dcp.competence import HIGH_ANCHORS, MODERATE_ANCHORS
from tests.dcp.samples import at, steady


def one_by_one(state, verdicts):
    states = [state]
    for verdict in verdicts:
        states.append(states[-1].after([verdict]))
    return states


def levels(states):
    return [level for level, _ in groupby(state.level for state in states)]


def payload(state):
    return {
        "type": "profile/competence",
        "agent_hash": "ag1:" + "0" * 64,
        "schema": {"id": "s", "hash": "sha256:" + "0" * 64},
        "outputs": 1,
        "errors": 0,
        "state": state,
    }


def test_a_new_agent_gets_expanded_hints_and_many_anchors():
    assert Competence.initial("reasoning-high").summary() == {
        "errorRate": 0,
        "hintStage": 1,
        "anchorDensity": HIGH_ANCHORS,
        "level": "L2",
        "pool": "standard",
    }


@pytest.mark.parametrize(
    ("rate", "stage", "anchors", "level", "pool"),
    [
        (0.0, 0, 0, "L1", "complex"),
        (0.03, 0, 0, "L1", "complex"),
        (0.07, 1, MODERATE_ANCHORS, "L2", "standard"),
        (0.18, 1, MODERATE_ANCHORS, "L2", "standard"),
        (0.23, 2, HIGH_ANCHORS, "L3", "simple"),
        (1.0, 2, HIGH_ANCHORS, "L3", "simple"),
    ],
)
def test_each_accuracy_gets_its_hints_and_anchors(rate, stage, anchors, level, pool):
    assert Competence.initial().after(steady(rate, 300)).summary() == {
        "errorRate": pytest.approx(rate, abs=0.015),
        "hintStage": stage,
        "anchorDensity": anchors,
        "level": level,
        "pool": pool,
    }


@pytest.mark.parametrize(("errors", "rate"), [(2, 0.05), (8, 0.2)])
def test_both_thresholds_belong_to_the_middle(errors, rate):
    state = Competence.initial().after([True] * (40 - errors) + [False] * errors)
    assert (state.error_rate, state.level) == (rate, "L2")


def test_a_few_good_outputs_are_not_evidence():
    states = one_by_one(Competence.initial(), [True] * 20)
    assert (states[19].level, states[19].anchor_density) == ("L2", HIGH_ANCHORS)
    assert states[20].level == "L1"


def test_an_improving_agent_relaxes_one_stage_at_a_time():
    assert levels(one_by_one(at("L4"), [True] * 400)) == ["L4", "L3", "L2", "L1"]
    assert at("L4").after([True] * 5000).level == "L3"


def test_a_degrading_agent_gets_hints_on_the_output_that_crosses_a_threshold():
    states = one_by_one(at("L1"), [False] * 30)
    assert levels(states) == ["L1", "L2", "L3", "L4"]
    for state in states:
        assert state.hint_stage >= (state.error_rate >= 0.05) + (state.error_rate > 0.2)
    assert [state.level for state in states[:4]] == ["L1", "L1", "L1", "L2"]
    assert at("L1").after([False] * 20).level == "L3"


def test_guidance_is_only_for_agents_that_fail_with_the_full_schema():
    failed = Competence.initial().after([False] * 500)
    assert failed.after([False] * 10).level == "L4"
    helped = failed.after([True] * 20)
    assert (helped.error_rate > 0.5, helped.level) == (True, "L3")


def test_a_lightweight_model_starts_at_l0_and_evidence_moves_it():
    start = Competence.initial("reasoning-low")
    assert (start.level, start.pool, start.after([True] * 5).level) == ("L0", "simple", "L0")
    assert levels(one_by_one(start, [True] * 60)) == ["L0", "L2", "L1"]
    assert levels(one_by_one(start, [False] * 30)) == ["L0", "L3", "L4"]


@pytest.mark.parametrize("rate", [0.05, 0.2])
def test_an_agent_on_a_threshold_does_not_flap(rate):
    rng = random.Random(5)
    states = one_by_one(Competence.initial(), [rng.random() >= rate for _ in range(5000)])[1000:]
    crossings = sum((a.error_rate > rate) != (b.error_rate > rate) for a, b in pairwise(states))
    assert crossings > 100
    assert len(levels(states)) <= 12


def test_a_stage_that_keeps_failing_is_tried_ever_more_rarely():
    state, tries = Competence.initial(), []
    for index in range(4000):
        state, before = state.after([state.level != "L1"]), state
        if (before.level, state.level) == ("L2", "L1"):
            tries.append(index)
    gaps = [later - earlier for earlier, later in pairwise(tries)]
    assert 3 < len(tries) < 10
    assert gaps[-1] > 1000


def test_an_old_failure_is_forgiven():
    state = at("L1").after([False] * 3).after([True] * 100)
    assert (state.level, state.patience[0]) == ("L1", 40)
    assert state.after([True] * 1000).patience[0] == 20


def test_the_stored_state_is_the_whole_state():
    rng, state = random.Random(1), Competence.initial("reasoning-low")
    for _ in range(200):
        rate = rng.choice([0, 0, 0, 0.1, 0.9])
        state = state.after(rng.random() >= rate for _ in range(rng.randrange(60)))
        document = parse_stored(stored(payload(state.to_dict())))
        assert first_violation("payload.profile.competence", document) is None
        assert Competence.from_dict(document["state"]) == state


def test_any_state_that_the_schema_accepts_can_be_continued():
    for stage, light, number, rate, good in product(range(4), *[(0, 1)] * 4):
        counts = dict.fromkeys(("observed", "levelObserved", "calm"), number * (2**53 - 1))
        rates = dict.fromkeys(("errorRate", "levelErrorRate", "anchorDensity"), rate)
        state = {"hintStage": float(stage), "lightweight": bool(light), "patience": [counts["calm"]] * 3}
        state |= counts | rates
        assert first_violation("payload.profile.competence", payload(state)) is None
        after = Competence.from_dict(state).after([bool(good)] * 12)
        assert first_violation("payload.profile.competence", payload(after.to_dict())) is None


def test_the_state_imports_no_parser():
    code = "import sys, agentspec.dcp.competence; print({'ruamel', 'orjson'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
