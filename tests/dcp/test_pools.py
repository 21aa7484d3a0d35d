from dataclasses import replace

import pytest

from agentspec import InputError
from agentspec.dcp import Competence
from agentspec.dcp.competence import LEVELS
from agentspec.dcp.pools import Candidate, Task, rank
from tests.dcp.samples import at


def agent(name, state, **facts):
    return Candidate(name, f"did:{name}", state, **facts)


def chosen(task, agents, brain=None):
    return [verdict.candidate.name for verdict in rank(task, agents, brain) if verdict.eligible]


@pytest.mark.parametrize(
    ("pool", "names"),
    [("complex", ["L1"]), ("standard", ["L2", "L1"]), ("simple", ["L3", "L4", "L0", "L2", "L1"])],
)
def test_the_tasks_own_pool_comes_first_and_a_lower_one_never(pool, names):
    states = {level: at(level) for level in LEVELS} | {"L3": replace(at("L3"), error_rate=0.3)}
    assert chosen(Task(pool), [agent(level, state) for level, state in states.items()]) == names


def test_an_agent_that_guidance_cannot_help_comes_last():
    hopeless = at("L4").after([False] * 100)
    assert chosen(Task("simple"), [agent("a", hopeless), agent("b", at("L1"))]) == ["b", "a"]


def test_evidence_then_skill_then_error_rate_decide_within_a_pool():
    agents = [
        agent("new", Competence.initial(), skills={"sql": "expert"}),
        agent("sloppy", replace(at("L2"), error_rate=0.15), skills={"sql": "declared"}),
        agent("tidy", at("L2"), skills={"sql": "declared"}),
        agent("skilled", replace(at("L2"), error_rate=0.15), skills={"SQL": "proficient"}),
        agent("other", at("L2"), skills={"go": "expert"}),
    ]
    task = Task("standard", skills=("sql",))
    assert chosen(task, agents) == ["skilled", "tidy", "sloppy", "new"]
    assert rank(task, agents)[-1].why == ("lacks the skill sql",)


def test_only_cases_near_a_threshold_reach_the_brain():
    near = replace(at("L2"), error_rate=0.06)
    agents = [
        agent("clear", at("L1"), capabilities=["x"]),
        agent("just-in", replace(at("L1"), error_rate=0.04), capabilities=["x"]),
        agent("just-out", near, capabilities=["x"]),
        agent("far", at("L2"), capabilities=["x"]),
        agent("withdrew", near),
        agent("gone", near, capabilities=["x"], deregistered=True),
    ]
    task, asked = Task("complex", "x"), []

    def brain(_, candidate):
        asked.append(candidate.name)
        return candidate.name != "just-in"

    assert chosen(task, agents) == chosen(task, agents, lambda *_: None) == ["clear", "just-in"]
    assert chosen(task, agents, brain) == ["clear", "just-out"]
    assert asked == ["just-in", "just-out"]
    assert rank(task, agents, brain)[1].why[-1] == "admitted by the brain"


def test_an_unknown_pool_is_refused():
    with pytest.raises(InputError, match="simple, standard, complex"):
        Task("hard")
