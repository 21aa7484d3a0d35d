"""The task log that the DCP tests share."""

import json

from agentspec.dcp import Competence, Schema

SCHEMA_FILE = {
    "$dcp": "schema",
    "id": "task-log:v1",
    "fields": ["agent", "action", "target", "result", "cost", "t"],
    "fieldCount": 6,
    "types": {
        "agent": {"type": "string"},
        "action": {"type": "string", "enum": ["read", "edit", "test"]},
        "target": {"type": ["string", "null"]},
        "result": {"type": "string", "enum": ["ok", "failed"]},
        "cost": {"type": "number", "min": 0, "max": 5000, "description": "In euros."},
        "t": {"type": "integer"},
    },
}
SCHEMA_TEXT = json.dumps(SCHEMA_FILE, indent=2)
LOG = Schema.parse(SCHEMA_TEXT)
RECORDS = [
    {"agent": "coder", "action": "edit", "target": "café.py", "result": "ok", "cost": 0.25, "t": 1},
    {"agent": "tester", "action": "test", "target": None, "result": "failed", "cost": 1200.5, "t": 2},
    {"agent": "coder", "action": "read", "target": 'a, "b"', "result": "ok", "cost": 3, "t": 3},
]
CSV = '''agent,action,target,result,cost,t
coder,edit,café.py,ok,0.25,1
tester,test,,failed,1200.5,2
coder,read,"a, ""b""",ok,3,3
'''
GOOD = '["coder","edit","a.py","ok",0.25,1]'


def steady(rate, outputs):
    """Verdicts with errors evenly spread."""
    return [int((i + 0.5) * rate + 0.5) == int((i + 1.5) * rate + 0.5) for i in range(outputs)]


def at(level):
    """A state that reached `level` by evidence."""
    new = Competence.initial()
    state = {
        "L0": Competence.initial("reasoning-low"),
        "L1": new.after([True] * 100),
        "L2": new.after(steady(0.1, 100)),
        "L3": new.after(steady(0.4, 100)),
        "L4": new.after(steady(0.4, 100)).after(steady(0.4, 100)),
    }[level]
    assert state.level == level
    return state


GRANTS = """\
schema: task-log:v1
$P:
  brain: all
  worker-1: [action, target]
  worker-2: [action, target]
  auditor: [agent, result, cost]
pools:
  workers: [worker-1, worker-2]
"""
PLAN = """\
routes:
  - $R: {pool: workers}
    $O: {fields: [action, target], level: L0}
  - $R: {agent: auditor}
    $O: {fields: [agent, result, cost], level: L2}
"""
