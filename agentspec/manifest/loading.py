"""Read a manifest in file or folder form, and follow its `base`."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path

from agentspec.core import limits
from agentspec.core.canonical import Json, canonical
from agentspec.core.documents import Document, parse_document
from agentspec.core.errors import InputError
from agentspec.core.names import check_name
from agentspec.core.schemas import Location, load_schema
from agentspec.core.secrets import find_secrets, without_secrets
from agentspec.core.text import read_text
from agentspec.manifest.inheritance import inherit
from agentspec.manifest.model import Manifest
from agentspec.manifest.rendering import render_manifest
from agentspec.manifest.shape import as_meant

FOLDER_MANIFESTS = ("agent.yaml", "agent.yml")
TEXT_FILES = {"soul": "SOUL.md", "rules": "RULES.md"}
_FOREIGN_KEYS = ("kind", "metadata", "spec")
_KNOWN_SOURCES = ("profile",)
# Indentation and escapes cannot grow a manifest of this size past any limit.
_SURELY_SMALL_BYTES = 16 * 1024


def load_agent(path: str | os.PathLike[str]) -> Manifest:
    """Load `NAME.agent`, or a folder with `agent.yaml`. Raises InputError with file, line and remedy."""
    warnings: list[str] = []
    lineage = [_read(_manifest_file(Path(path)), warnings)]
    while "base" in lineage[-1].value:
        lineage.append(_read(_parent_file(lineage), warnings))
    root = lineage.pop()
    if "merge" in root.value:
        _warn(warnings, root, ("merge",), "has no effect without `base`. Add `base`, or remove this.")
    data = {key: value for key, value in root.value.items() if key != "merge"}
    for child in reversed(lineage):
        data = inherit(data, child, partial(_warn, warnings, child))
    _check_size(data, path)
    return Manifest(data, Path(path), warnings)


def _warn(warnings: list[str], document: Document, location: Location, message: str) -> None:
    warnings.append(without_secrets(document.error(location, message).describe()))


def _manifest_file(path: Path) -> Path:
    if not os.path.isdir(path):
        return path
    found = [path / name for name in FOLDER_MANIFESTS if os.path.lexists(path / name)]
    if not found:
        hint = "Name a .agent file, or write a manifest with `agentspec init NAME`."
        raise InputError("this folder has no agent.yaml", hint, path=path)
    if len(found) > 1:
        raise InputError("this folder has both agent.yaml and agent.yml", "Keep one of the two.", path=path)
    return found[0]


def _parent_file(lineage: list[Document]) -> Path:
    child = lineage[-1]
    files = [str(document.path) for document in lineage]
    # Forward slashes work everywhere, so a path written on Windows means the same here.
    parent = Path(files[-1]).parent / child.value["base"].replace("\\", "/")
    if not os.path.exists(parent):
        raise child.error(
            ("base",),
            f"the parent {str(parent)[:300]} does not exist",
            "Give the path of a manifest on this machine, relative to this file.",
        )
    parent = _manifest_file(parent)
    if os.path.realpath(parent) in map(os.path.realpath, files):
        circle = " -> ".join([*files, str(parent)])
        raise child.error(("base",), f"inheritance is circular: {circle}", "Remove one `base`.")
    if len(lineage) > limits.INHERITANCE_DEPTH:
        message = f"inheritance is deeper than the limit of {limits.INHERITANCE_DEPTH} parents"
        raise child.error(("base",), message, "Fold some of the parents into one.")
    return parent


def _read(file: Path, warnings: list[str]) -> Document:
    document = parse_document(read_text(file, regular_only=True), file)
    warn = partial(_warn, warnings, document)
    _check_format(document)
    document.value = as_meant(document.value, load_schema("manifest"), document.spellings, warn)
    _check_name(document)
    document.check("manifest")
    for index, source in enumerate(document.value.get("sources", ())):
        if source not in _KNOWN_SOURCES:
            warn(("sources", index), "unknown source, kept as it is. Did you mean `profile`?")
    for key, name in TEXT_FILES.items():
        if file.name in FOLDER_MANIFESTS and os.path.lexists(file.parent / name):
            if key in document.value:
                warn((key,), f"{name} takes the place of this text. Keep one of the two.")
            document.value[key] = read_text(file.parent / name, regular_only=True)
    for finding in find_secrets(document.value):
        warn(finding.location, f"looks like {finding.kind}. Name a variable instead, such as env.API_KEY.")
    return document


def _check_format(document: Document) -> None:
    value, hint = document.value, "`agentspec init NAME` writes a manifest to start from."
    if value is None:
        raise document.error((), "the file is empty", hint)
    if not isinstance(value, dict):
        raise document.error((), "this is not a manifest: it must be a mapping with a `name`", hint)
    foreign = [f"`{key}`" for key in _FOREIGN_KEYS if key in value]
    if "name" not in value and foreign:
        message = f"this is a file of another format: it has {', '.join(foreign)} and no top-level `name`"
        raise document.error((), message, hint)


def _check_name(document: Document) -> None:
    if "name" not in document.value:
        raise document.error(("name",), "a manifest needs a name", "Add a line such as `name: my-agent`.")
    try:
        check_name(document.value["name"])
    except InputError as error:
        raise document.error(("name",), error.message, error.hint) from None


def _check_size(data: Json, path: object) -> None:
    """Refuse a manifest that could be published but not loaded again as the one file that `pull` writes."""
    size = len(canonical(data))
    if size <= _SURELY_SMALL_BYTES:
        return
    if size <= limits.USER_FILE_BYTES:
        with suppress(InputError):
            if len(render_manifest(data).encode()) <= limits.USER_FILE_BYTES:
                return
    raise InputError(
        f"as one file, with its parents and texts, the manifest is past the limit of "
        f"{limits.USER_FILE_BYTES} bytes or {limits.YAML_NODES} values",
        "Shorten it.",
        path=path,
    )
