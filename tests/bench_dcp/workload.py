"""One task, delivered three ways: copy two fields from each row of a generated task log."""

import json
import random
from collections import Counter
from dataclasses import dataclass, field

from agentspec.dcp import Channel, Schema, encode, observe
from agentspec.dcp.channel import reply_format

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TASK = "For each row of this log, give its action and its result."
ACTIONS = ["read", "edit", "test", "review", "deploy"]
RESULTS = ["ok", "failed", "skipped"]
TYPES = {
    "agent": {"type": "string"},
    "action": {"type": "string", "enum": ACTIONS},
    "target": {"type": "string"},
    "result": {"type": "string", "enum": RESULTS},
    "cost": {"type": "number", "min": 0},
    "t": {"type": "integer", "min": 0},
}
LOG = Schema("task-log:v1", list(TYPES), TYPES)
REPLY = Schema("outcome:v1", ["action", "result"], TYPES)


def records(rng, count):
    return [
        {
            "agent": rng.choice(["coder", "tester", "reviewer", "planner"]),
            "action": rng.choice(ACTIONS),
            "target": f"src/{rng.choice(['auth', 'billing', 'search', 'cache'])}.py",
            "result": rng.choice(RESULTS),
            "cost": round(rng.uniform(0.01, 2), 2),
            "t": rng.randrange(1_700_000_000, 1_800_000_000),
        }
        for _ in range(count)
    ]


class Adaptive:
    """Each call stands alone, so an L1 agent still gets the field names once a prompt."""

    name, remembers = "adaptive DCP", False

    def __init__(self, call):
        self.channel = Channel(call, LOG, REPLY, remembers=self.remembers)

    @property
    def level(self):
        return self.channel.competence.level

    def send(self, batch):
        seen = self.channel.send(TASK, batch, expect=len(batch))
        return seen.compliant, seen.records


class Conversation(Adaptive):
    """The calls continue one conversation, so L1 headers are abbreviated. Only new tokens are counted."""

    name, remembers = "adaptive DCP, one conversation", True


class AlwaysFull:
    name, level = "always-full DCP", "L3"

    def __init__(self, call):
        self.call = call

    def send(self, batch):
        answer = self.call(f"{TASK}\n{encode(batch, LOG, 'L3')}{reply_format(REPLY, 'L3')}")
        seen = observe(answer, REPLY, "L3", expect=len(batch))
        return seen.compliant, seen.records


class PlainJson:
    """JSON Lines as `json.dumps` writes them. Replies are judged by the same rules, as objects."""

    name, level, separators = "JSON", "JSON", None

    def __init__(self, call):
        self.call = call

    def send(self, batch):
        rows = "".join(json.dumps(record, separators=self.separators) + "\n" for record in batch)
        form = 'Reply only with JSON objects, one a line, with the keys "action" and "result".'
        seen = observe(_objects_as_rows(self.call(f"{TASK}\n{rows}{form}")), REPLY, expect=len(batch))
        return seen.compliant, seen.records


class CompactJson(PlainJson):
    name, separators = "JSON, no spaces", (",", ":")


def _objects_as_rows(answer):
    lines = []
    for line in answer.split("\n"):
        try:
            value = json.loads(line)
        except ValueError:
            lines.append(line)
            continue
        fits = isinstance(value, dict) and set(value) == set(REPLY.fields)
        lines.append(json.dumps([value[name] for name in REPLY.fields]) if fits else "wrong shape")
    return "\n".join(lines)


@dataclass
class Outcome:
    tokens: int = 0
    outputs: int = 0
    compliant: int = 0
    asked: int = 0
    right: int = 0
    levels: Counter = field(default_factory=Counter)


def run(strategy, agent, count_tokens, calls, rows):
    """`agent(prompt, level, batch)` answers; a real model looks at the prompt alone."""
    outcome, rng = Outcome(), random.Random(1)

    def call(prompt):
        outcome.tokens += count_tokens(prompt)
        outcome.levels[sender.level] += 1
        return agent(prompt, sender.level, batch)

    sender = strategy(call)
    for _ in range(calls):
        batch = records(rng, rows)
        compliant, answers = sender.send(batch)
        wanted = Counter((record["action"], record["result"]) for record in batch)
        outcome.outputs += len(compliant)
        outcome.compliant += sum(compliant)
        outcome.asked += rows
        outcome.right += (wanted & Counter((a["action"], a["result"]) for a in answers)).total()
    return outcome


def report(title, outcomes):
    print(f"\n{title}\n| Delivery | Tokens sent | Against JSON | Compliant | Rows right | Calls by level |")
    for name, outcome in outcomes.items():
        levels = ", ".join(f"{level} {calls}" for level, calls in sorted(outcome.levels.items()))
        print(
            f"| {name} | {outcome.tokens:,} | {outcome.tokens / outcomes['JSON'].tokens - 1:+.1%} "
            f"| {outcome.compliant}/{outcome.outputs} ({outcome.compliant / outcome.outputs:.1%}) "
            f"| {outcome.right}/{outcome.asked} | {levels} |",
            flush=True,
        )
