"""Combine a manifest with its resolved parent.

What the child states is never dropped silently, and a limit or rule of the parent's is never lost because
the child left it out. Trust is the reverse: what the child does not ask for, it does not get.
"""

import posixpath
from pathlib import PurePosixPath
from typing import Any

from agentspec.core.canonical import Json, canonical
from agentspec.core.documents import Document
from agentspec.core.schemas import Location, load_schema
from agentspec.manifest.model import INHERITANCE_KEYS
from agentspec.manifest.shape import Warn

_TRUST_AXES = ("filesystem", "network", "exec")


def inherit(parent: Json, document: Document, warn: Warn) -> Json:
    """Return the resolved child. Raises InputError if it asks for more trust than its parent has."""
    child: Json = document.value
    strategies = child.get("merge", {})
    resolved: Json = _overlay(parent, child)
    if "version" not in child:
        resolved.pop("version", None)
    if parent.get("rules") and "rules" in child:
        resolved["rules"] = _joined_rules(parent["rules"], child["rules"])
    _combine(resolved, parent, child, ("skills",), strategies.get("skills", "append"), warn)
    for kind in ("native", "mcp") if "tools" in resolved else ():
        tools = resolved["tools"], parent.get("tools", {}), child.get("tools", {})
        _combine(*tools, ("tools", kind), strategies.get("tools", "append"), warn)
    if strategies.get("behavior") == "append" and "behavior" in resolved:
        behaviors = resolved["behavior"], parent.get("behavior", {}), child.get("behavior", {})
        _combine(*behaviors, ("behavior", "traits"), "append", warn)
    _restrict_trust(resolved, parent.get("trust", {}), document, warn)
    return {key: value for key, value in resolved.items() if key not in INHERITANCE_KEYS}


def _overlay(parent: Any, child: Any) -> Any:
    if not (isinstance(parent, dict) and isinstance(child, dict)):
        return child
    return parent | {key: _overlay(parent.get(key), value) for key, value in child.items()}


def _joined_rules(inherited: str, own: str) -> str:
    if own.startswith(inherited.rstrip("\n") + "\n") or own == inherited:
        return own
    return inherited.rstrip("\n") + "\n\n" + own if own else inherited


def _identity(item: str | Json) -> str:
    """Name a skill, tool or trait in any of its forms."""
    if isinstance(item, str):
        return item
    if "name" in item:
        return str(item["name"])
    return next(iter(item)) if len(item) == 1 else canonical(item).decode()


def _restated(inherited: str | Json, own: str | Json) -> Any:
    if isinstance(own, str):
        return inherited
    same_form = isinstance(inherited, dict) and ("name" in inherited) == ("name" in own)
    return _overlay(inherited, own) if same_form else own


def _combine(resolved: Json, parent: Json, child: Json, at: Location, strategy: str, warn: Warn) -> None:
    """Set the list that `at` ends with."""
    key = str(at[-1])
    if key not in resolved:
        return
    own = child.get(key, [])
    if strategy == "override":
        resolved[key] = own
        return
    inherited = {_identity(item): item for item in parent.get(key, [])}
    items = dict(inherited) if strategy == "append" else {}
    for index, item in enumerate(own):
        name = _identity(item)
        if name in items or name in inherited:
            items[name] = _restated(items[name] if name in items else inherited[name], item)
        elif strategy == "append":
            items[name] = item
        else:
            warn((*at, index), f"left out, because the parent lacks it and `merge.{at[0]}` is restrict.")
    resolved[key] = list(items.values())


def _restrict_trust(resolved: Json, granted: Json, document: Document, warn: Warn) -> None:
    asked = document.value.get("trust")
    if asked is None:
        resolved.pop("trust", None)
        return
    for axis in _TRUST_AXES:
        levels = load_schema("manifest")["properties"]["trust"]["properties"][axis]["enum"]
        most = granted.get(axis, "none")
        if axis not in asked:
            resolved["trust"].pop(axis, None)
        elif levels.index(asked[axis]) > levels.index(most):
            raise document.error(
                ("trust", axis),
                f"`{asked[axis]}` is wider than the parent's `{most}`, and a child may only narrow trust",
                f"Use `{most}` or less here, or widen it in {document.value['base']}.",
            )
    if "scope" in granted or granted.get("filesystem") != "full":
        allowed = {_normal(path) for path in granted.get("scope", [])}
        for index, path in enumerate(asked.get("scope", [])):
            if not _is_within(_normal(path), allowed):
                warn(("trust", "scope", index), "this path is outside the parent's scope. Add it there too.")


def _normal(path: str) -> PurePosixPath:
    return PurePosixPath(posixpath.normpath(path.replace("\\", "/")))


def _is_within(path: PurePosixPath, folders: set[PurePosixPath]) -> bool:
    if path in folders or len(path.parts) > 256:
        return path in folders
    ups = path.parts.count("..")
    return any(folder in folders and folder.parts.count("..") == ups for folder in path.parents)
