"""$P: the fields that each agent may see. Only the system's own file says so."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

from agentspec.core.documents import parse_document
from agentspec.dcp.competence import POOLS
from agentspec.dcp.schema import Schema


@dataclass(frozen=True)
class Grants:
    """Who may see which fields of `schema`, and the system's named pools. Make one with `parse`."""

    schema: Schema
    fields: Mapping[str, frozenset[str]]
    pools: Mapping[str, tuple[str, ...]]

    @classmethod
    def parse(cls, text: str, schema: Schema, path: object = None) -> "Grants":
        """Read a grants file. Raises InputError, with the line."""
        document = parse_document(text, path)
        document.check("dcp-grants")
        if document.value["schema"] != schema.id:
            raise document.error(("schema",), f"these grants are not for {schema.id}", "Use matching files.")
        fields = {}
        for agent, granted in document.value["$P"].items():
            names = schema.fields if granted == "all" else granted
            for index, name in enumerate(names):
                if name not in schema.rules:
                    raise document.error(("$P", agent, index), f"{name!r} is not a field of {schema.id}")
            fields[agent] = frozenset(names)
        pools = {name: tuple(members) for name, members in document.value.get("pools", {}).items()}
        for name, members in pools.items():
            if name in POOLS:
                raise document.error(("pools", name), "is filled by observed competence", "Use another name.")
            for index, member in enumerate(members):
                if member not in fields:
                    raise document.error(("pools", name, index), f"{member} is not listed under $P")
        return cls(schema, MappingProxyType(fields), MappingProxyType(pools))

    def shared(self, brain: str, agent: str) -> list[str]:
        """Return, in the schema's order, the fields that both may see."""
        both = self.fields.get(brain, frozenset()) & self.fields.get(agent, frozenset())
        return [name for name in self.schema.fields if name in both]
