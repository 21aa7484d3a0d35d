"""A resolved manifest and its hash."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from agentspec.core.canonical import Json, canonical

INHERITANCE_KEYS = ("base", "merge")


def hash_manifest(data: Json) -> str:
    """Return the `agent_hash` of resolved data: SHA-256 over its RFC 8785 bytes."""
    return "ag1:" + hashlib.sha256(canonical(data)).hexdigest()


@dataclass(frozen=True)
class Manifest:
    """`data` is what was written, with parents resolved. Only the properties supply defaults."""

    data: Json = field(repr=False)
    path: Path | None = field(default=None, compare=False)
    warnings: list[str] = field(default_factory=list, compare=False)

    @cached_property
    def agent_hash(self) -> str:
        return hash_manifest(self.data)

    @property
    def name(self) -> str:
        return str(self.data["name"])

    @property
    def version(self) -> str:
        return str(self.data.get("version", "0.1.0"))

    @property
    def description(self) -> str:
        return str(self.data.get("description", ""))

    @property
    def tags(self) -> list[str]:
        return list(self.data.get("tags", ()))

    @property
    def skill_names(self) -> list[str]:
        skills = self.data.get("skills", ())
        return list(dict.fromkeys(skill if isinstance(skill, str) else skill["name"] for skill in skills))

    @property
    def capability(self) -> str:
        return str(self.data.get("model", {}).get("capability", "reasoning-mid"))

    @property
    def preferred_models(self) -> list[str]:
        return list(self.data.get("model", {}).get("preferred", ()))

    @property
    def persona(self) -> str:
        return str(self.data.get("behavior", {}).get("persona", ""))

    @property
    def traits(self) -> list[str]:
        return list(self.data.get("behavior", {}).get("traits", ()))

    @property
    def sources(self) -> list[str]:
        return list(self.data.get("sources", ()))

    def __hash__(self) -> int:
        return hash(self.agent_hash)

    def __repr__(self) -> str:
        return f"<Manifest {self.name}@{self.version} {self.agent_hash}>"
