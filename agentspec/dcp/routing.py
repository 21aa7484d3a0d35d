"""$R and $O: a brain's plan, carried out within $P.

What an agent receives, which rows included, depends only on fields that both it and the brain may see.
A plan is checked whole before any record is read, and a refusal reads the same for a hidden field as for
one that does not exist.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from agentspec.core.canonical import Json
from agentspec.core.documents import Document, Location, parse_document
from agentspec.core.errors import RefusedError
from agentspec.dcp.competence import POOLS, Competence
from agentspec.dcp.grants import Grants
from agentspec.dcp.schema import Rule, Schema, check_field_name
from agentspec.dcp.wire import encode, rows_of

_KEEP_WITHIN_GRANTS = "Keep the route within $P. Only the system's grants file can widen it."


@dataclass(frozen=True)
class Delivery:
    """What one route sends to one agent. `schema` is the one that decodes `text`."""

    agent: str
    level: str
    schema: Schema
    records: list[Json]
    text: str


@dataclass(frozen=True)
class _Route:
    conditions: dict[str, Rule]
    shapes: dict[str, dict[str, str]]  # recipient -> field -> the name that it is sent under
    level: str | None


@dataclass(frozen=True)
class _Checker:
    plan: Document
    grants: Grants
    brain: str
    agents: Mapping[str, Competence]
    deregistered: Collection[str]

    def refusal(self, location: Location, message: str, hint: str = _KEEP_WITHIN_GRANTS) -> RefusedError:
        error = self.plan.error(location, message)
        return RefusedError(error.message, hint, path=error.path, line=error.line)

    def checked(self, index: int, stated: Json) -> _Route:
        here = ("routes", index)
        routing, shaping = stated["$R"], stated.get("$O", {})
        where = routing.get("where", {})
        named = [*where, *shaping.get("fields", ()), *shaping.get("rename", ())]
        if ("agent" in routing) == ("pool" in routing):
            raise self.plan.error((*here, "$R"), "needs either `agent` or `pool`")
        self.require(here, self.brain, named)
        if "agent" in routing:
            self.require(here, routing["agent"], named)
            recipients = [routing["agent"]]
        else:
            recipients = self.members((*here, "$R", "pool"), routing["pool"], named)
        recipients = self.still_listed((*here, "$R"), recipients)
        return _Route(
            {name: self.condition((*here, "$R", "where", name), name, where[name]) for name in where},
            {agent: self.shape((*here, "$O"), shaping, agent) for agent in recipients},
            shaping.get("level"),
        )

    def require(self, here: Location, agent: str, named: list[str]) -> None:
        visible = self.grants.shared(self.brain, agent)
        for name in named:
            if name not in visible:
                raise self.refusal(here, f"{agent} has no $P for {name[:80]!r}")
        if not visible:
            raise self.refusal(here, f"{agent} has no $P for any field that {self.brain} may send")

    def members(self, here: Location, pool: str, named: list[str]) -> list[str]:
        if pool in POOLS:
            members = sorted(name for name, competence in self.agents.items() if competence.pool == pool)
        elif pool in self.grants.pools:
            members = list(self.grants.pools[pool])
        else:
            known = ", ".join([*POOLS, *self.grants.pools])
            raise self.plan.error(here, f"there is no pool {pool}", f"Choose one of {known}.")
        allowed = [
            member
            for member in members
            if (visible := self.grants.shared(self.brain, member)) and set(named) <= set(visible)
        ]
        if not allowed:
            raise self.refusal(here, f"no agent in the pool {pool} has $P for this route's fields")
        return allowed

    def still_listed(self, here: Location, recipients: list[str]) -> list[str]:
        listed = [agent for agent in recipients if agent not in self.deregistered]
        if not listed:
            message = f"{', '.join(recipients)} {'was' if len(recipients) == 1 else 'were'} deregistered"
            raise self.refusal(here, message, "Send these rows to another agent or pool.")
        return listed

    def condition(self, here: Location, name: str, stated: Any) -> Rule:
        rule = self.grants.schema.rules[name]
        if isinstance(stated, dict):
            if rule.types and not {"number", "integer"} & set(rule.types):
                raise self.plan.error(here, "a range needs a field that holds numbers")
            if stated.keys() == {"min", "max"} and stated["min"] > stated["max"]:
                raise self.plan.error(here, "`min` is above `max`")
            return Rule({"type": "number", **stated})
        choices = stated if isinstance(stated, list) else [stated]
        for choice in choices:
            if fault := rule.fault(choice):
                raise self.plan.error(here, f"can never match: it {fault}")
        return Rule({"enum": choices})

    def shape(self, here: Location, shaping: Json, agent: str) -> dict[str, str]:
        fields = shaping.get("fields") or self.grants.shared(self.brain, agent)
        renames = shaping.get("rename", {})
        for field, name in renames.items():
            check_field_name(self.plan, (*here, "rename", field), name)
            if field not in fields:
                raise self.plan.error((*here, "rename", field), "is not among `fields`")
        shape = {field: renames.get(field, field) for field in fields}
        if len(set(shape.values())) != len(shape):
            raise self.plan.error((*here, "rename"), "two fields would have one name")
        return shape


def route(
    records: Iterable[Mapping[str, Any]],
    plan: str,
    grants: Grants,
    brain: str,
    agents: Mapping[str, Competence] | None = None,
    *,
    deregistered: Collection[str] = (),
    path: object = None,
) -> list[Delivery]:
    """Carry out `plan`, the YAML or JSON that `brain` wrote. The caller, never the plan, names the brain.

    `agents` gives levels, and the members of the three task pools. A pool's rows are dealt out in turn.
    The agents in `deregistered` get nothing. Raises RefusedError if the plan reaches outside $P or a route
    has only such recipients, and InputError if the plan or a record is malformed.
    """
    document = parse_document(plan, path)
    document.check("dcp-routes")
    agents = agents or {}
    checker = _Checker(document, grants, brain, agents, deregistered)
    routes = [checker.checked(index, stated) for index, stated in enumerate(document.value["routes"])]
    schema = grants.schema
    valid = [dict(zip(schema.fields, row, strict=True)) for row in rows_of(schema, records)]
    deliveries = []
    for checked in routes:
        conditions = checked.conditions.items()
        matching = [r for r in valid if not any(rule.fault(r[name]) for name, rule in conditions)]
        for turn, (agent, shape) in enumerate(checked.shapes.items()):
            share = matching[turn :: len(checked.shapes)]
            if shaped := [{name: record[field] for field, name in shape.items()} for record in share]:
                view, competence = schema.view(shape), agents.get(agent) or Competence.initial()
                text = encode(shaped, view, checked.level or competence)
                deliveries.append(Delivery(agent, checked.level or competence.level, view, shaped, text))
    return deliveries
