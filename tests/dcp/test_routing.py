import json
import random

import pytest

from agentspec import AgentSpecError, InputError, RefusedError
from agentspec.dcp import Grants, Schema, decode, route
from agentspec.dcp.competence import LEVELS
from tests.dcp.samples import GRANTS, LOG, PLAN, RECORDS, at


def run(routing, shaping=None, brain="brain", agents=None):
    plan = json.dumps({"routes": [{"$R": routing, "$O": shaping or {}}]})
    return route(RECORDS, plan, Grants.parse(GRANTS, LOG), brain, agents)


def test_the_task_log_goes_to_workers_and_the_auditor():
    schema = Schema.parse('["$S","task-log:v1","agent","action","target","result","cost","t"]')
    one, two, auditor = route(RECORDS, PLAN, Grants.parse(GRANTS, schema), "brain")
    assert (one.agent, two.agent, auditor.agent) == ("worker-1", "worker-2", "auditor")
    assert one.text == '["action","target"]\n["edit","café.py"]\n["read","a, \\"b\\""]\n'
    assert two.text == '["action","target"]\n["test",null]\n'
    assert json.loads(auditor.text.split("\n")[0]) == ["$S", auditor.schema.id, "agent", "result", "cost"]
    assert decode(auditor.text) == [{k: r[k] for k in ("agent", "result", "cost")} for r in RECORDS]
    assert len({schema.id, one.schema.id, auditor.schema.id}) == 3


def test_rows_are_chosen_reordered_and_renamed():
    where = {"result": ["ok"], "cost": {"min": 1}}
    shaping = {"fields": ["cost", "agent"], "rename": {"cost": "euros"}, "level": "L4"}
    assert run({"agent": "auditor", "where": where}, shaping)[0].text == "euros: 3, agent: coder\n"


def test_a_task_pool_is_filled_by_competence_and_each_member_gets_its_level():
    agents = {"worker-1": at("L0"), "worker-2": at("L4"), "auditor": at("L1"), "stranger": at("L3")}
    sent = run({"pool": "simple"}, agents=agents)
    assert [(d.agent, d.level, len(d.records)) for d in sent] == [
        ("worker-1", "L0", 2),
        ("worker-2", "L4", 1),
    ]
    with pytest.raises(RefusedError, match="no agent in the pool standard"):
        run({"pool": "standard"}, agents=agents)


@pytest.mark.parametrize(
    ("brain", "routing", "shaping"),
    [
        ("brain", {"agent": "worker-1"}, {"fields": ["cost"]}),
        ("brain", {"agent": "worker-1"}, {"rename": {"cost": "target"}}),
        ("brain", {"agent": "worker-1", "where": {"cost": {"min": 1}}}, {}),
        ("brain", {"pool": "workers"}, {"fields": ["cost"]}),
        ("brain", {"agent": "stranger"}, {}),
        ("worker-1", {"agent": "worker-1"}, {"fields": ["cost"]}),
        ("worker-1", {"agent": "brain"}, {"fields": ["cost"]}),
        ("worker-1", {"agent": "brain", "where": {"result": "not even a value"}}, {}),
        ("stranger", {"agent": "brain"}, {}),
    ],
)
def test_a_brain_cannot_reach_outside_the_grants(brain, routing, shaping):
    with pytest.raises(RefusedError, match=r"\$P"):
        run(routing, shaping, brain)


def test_a_hidden_field_reads_like_one_that_does_not_exist():
    messages = set()
    for name in ("cost", "nope"):
        with pytest.raises(RefusedError) as caught:
            run({"agent": "brain", "where": {name: "x"}}, brain="worker-1")
        messages.add(str(caught.value).replace(name, ""))
    assert len(messages) == 1


def test_a_plan_cannot_carry_grants():
    with pytest.raises(InputError, match=r"'\$P' was unexpected"):
        route(RECORDS, PLAN + "$P: {worker-1: all}", Grants.parse(GRANTS, LOG), "brain")


@pytest.mark.parametrize(
    ("routing", "shaping", "message"),
    [
        ({}, {}, "either `agent` or `pool`"),
        ({"pool": "wrokers"}, {}, "no pool wrokers"),
        ({"agent": "auditor", "where": {"cost": "3"}}, {}, "can never match"),
        ({"agent": "auditor", "where": {"agent": {"min": 1}}}, {}, "holds numbers"),
        ({"agent": "auditor"}, {"rename": {"cost": "agent"}}, "one name"),
        ({"agent": "auditor"}, {"rename": {"cost": "a\nb"}}, "field's name"),
    ],
)
def test_a_faulty_plan_is_explained(routing, shaping, message):
    with pytest.raises(InputError, match=message):
        run(routing, shaping)


@pytest.mark.parametrize(
    ("old", "new", "message", "line"),
    [
        ("task-log:v1", "task-log:v2", "not for task-log:v1", 1),
        ("brain: all", "brain: everything", "must be all", 3),
        ("cost]", "price]", "'price' is not a field", 6),
        ("workers:", "simple:", "observed competence", 8),
        ("worker-2]", "worker-3]", "worker-3 is not listed", 8),
    ],
)
def test_faulty_grants_are_explained(old, new, message, line):
    with pytest.raises(InputError, match=message) as caught:
        Grants.parse(GRANTS.replace(old, new), LOG)
    assert caught.value.line == line


def test_no_plan_lets_a_field_outside_the_grants_through():
    """Changing a field that the brain or a recipient may not see changes nothing that the recipient gets."""
    rng = random.Random(7)
    fields, names = [f"field{i}" for i in range(5)], ["brain", "a", "b"]
    schema = Schema("s", fields, {name: {"description": f"about-{name}"} for name in fields})

    def some(items, least, most):
        return rng.sample(items, rng.randint(least, most))

    def value(field):
        return f"{field}-{rng.randrange(2)}"

    def outcome(records, plan, grants, agent):
        try:
            sent = route(records, plan, grants, "brain", {name: at("L3") for name in names})
        except AgentSpecError as error:
            return str(error)
        return [(d.text, d.records, d.schema.to_dict()) for d in sent if d.agent == agent]

    delivered = refused = 0
    for _ in range(200):
        granted = {name: some(fields, 2, 5) for name in names}
        grants = Grants.parse(json.dumps({"schema": "s", "$P": granted, "pools": {"p": ["a", "b"]}}), schema)
        routing = rng.choice([{"pool": "p"}, {"pool": "simple"}, {"agent": rng.choice(names)}])
        routing["where"] = {field: value(field) for field in some(fields, 0, 1)}
        shaping = {"level": rng.choice(LEVELS), "rename": dict.fromkeys(some(fields, 0, 1), "other")}
        if rng.random() < 0.5:
            shaping["fields"] = some(fields, 1, 2)
        plan = json.dumps({"routes": [{"$R": routing, "$O": shaping}]})
        records = [{field: value(field) for field in fields} for _ in range(8)]
        agent = routing.get("agent") or rng.choice(names)
        hidden = [field for field in fields if field not in granted[agent] or field not in granted["brain"]]
        changed = [record | {field: value(field) for field in hidden} for record in records]
        got = outcome(records, plan, grants, agent)
        assert got == outcome(changed, plan, grants, agent)
        if isinstance(got, list):
            assert not [field for field in hidden if field in json.dumps(got)]
        delivered += isinstance(got, list) and bool(got and hidden)
        refused += isinstance(got, str)
    assert min(delivered, refused) > 40
