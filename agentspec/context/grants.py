"""What the user allows each agent: `user/agents.yaml` in the home folder.

An entry is keyed by the agent's DID. An agent without one is known by its manifest's path and hash
together. What was granted reaches only that identity; what was refused also reaches an agent that
might be the same one, so that editing or moving a manifest never opens anything.
"""

from dataclasses import dataclass
from typing import Any

from agentspec.context.identity import Identity
from agentspec.context.user_file import UserFile, check_keys
from agentspec.core.canonical import Json
from agentspec.core.documents import Document

PROFILE_SOURCE = "profile"
_SETTINGS = ("profile", "sources", "write")
_KEYS = ("name", "manifest", "agent_hash", *_SETTINGS)


def _interpret(document: Document) -> Json:
    value = document.value = {} if document.value is None else document.value
    check_keys(document, (), value, ("agents",))
    if isinstance(value, dict) and isinstance(value.get("agents"), dict):
        for key, entry in value["agents"].items():
            check_keys(document, ("agents", key), entry, _KEYS)
            for text in ("name", "profile"):
                if ("agents", key, text) in document.spellings:
                    entry[text] = document.spellings["agents", key, text]
    document.check("user-agents")
    agents = value.get("agents") or {}
    for key, entry in agents.items():
        if not key.startswith(("did:key:", "hmac-sha256:")) and "agent_hash" not in entry:
            raise document.error(
                ("agents", key),
                "an agent is known by its DID, or by a manifest's path and `agent_hash`, never by its name",
                "Remove this entry; `agentspec user sources` and `agentspec user grant` write one.",
            )
    return {"agents": agents}


FILE = UserFile(
    "agents.yaml",
    "# What each agent may do with your user profiles. Edit this file freely: comments are kept.\n",
    _interpret,
)


@dataclass(frozen=True)
class Access:
    sources: tuple[str, ...]
    chosen_by_user: bool
    designated: str | None
    write_granted: bool
    passed_over: bool  # settings exist for what may be another version of this agent, and do not apply

    @property
    def readable(self) -> bool:
        return PROFILE_SOURCE in self.sources

    @property
    def writable(self) -> bool:
        return self.readable and self.write_granted


def _by_file(agents: Json, agent: Identity) -> Json:
    entry: Json = agents.get(agent.place, {})
    return entry if entry.get("agent_hash") == agent.agent_hash else {}


def _own(agents: Json, agent: Identity) -> Json:
    return {**(agents.get(agent.did, {}) if agent.did else {}), **_by_file(agents, agent)}


def _at_same_place(agents: Json, agent: Identity) -> list[Json]:
    return [entry for key, entry in agents.items() if entry.get("manifest", key) == agent.place]


def _lookalikes(agents: Json, agent: Identity) -> list[Json]:
    return _at_same_place(agents, agent) + [
        entry
        for key, entry in agents.items()
        if key == agent.profile_did or entry.get("agent_hash") == agent.agent_hash
    ]


def _access(agents: Json, agent: Identity) -> Access:
    if own := _own(agents, agent):
        sources = tuple(own.get("sources", agent.declared))
        return Access(sources, "sources" in own, own.get("profile"), own.get("write", False), False)
    others = _lookalikes(agents, agent)
    sources = tuple(s for s in agent.declared if all(s in other.get("sources", [s]) for other in others))
    passed_over = any(other.get(setting) for other in others for setting in _SETTINGS)
    return Access(sources, sources != agent.declared, None, False, passed_over)


def access(agent: Identity) -> Access:
    """Return what the user allows now. Raises InputError if the file is broken."""
    return _access(FILE.read()["agents"], agent)


def change(agent: Identity, **settings: Any) -> None:
    """Set `profile`, `sources` or `write` for an agent. None removes the setting."""
    with FILE.editing() as meaning:
        agents = meaning["agents"]
        entry, current = _own(agents, agent), _access(agents, agent)
        if not entry and current.chosen_by_user:
            entry = {"sources": list(current.sources)}
        # A withdrawal must hold even if the manifest is changed back to an earlier version.
        for earlier in _at_same_place(agents, agent):
            if settings.get("write") is False:
                earlier["write"] = False
            if settings.get("sources") == []:
                earlier["sources"] = []
        if agent.did is None:
            known_by = {"agent_hash": agent.agent_hash}
        else:
            known_by = {"manifest": agent.place} if agent.place else {}
            entry.pop("agent_hash", None)
            if _by_file(agents, agent):
                del agents[agent.place]
        # The first `known_by` puts its keys at the top of the entry, and the second sets their values.
        entry = {"name": agent.name} | known_by | entry | known_by | settings
        agents[agent.did or agent.place] = {key: value for key, value in entry.items() if value is not None}


def bind_to_did(agent: Identity) -> None:
    """Move what was set before this very manifest was signed onto its DID."""
    if agent.did and _by_file(FILE.read()["agents"], agent):
        change(agent)
