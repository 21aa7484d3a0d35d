"""A resolved manifest as one YAML file, for reviewers and for `pull`."""

from typing import Any

from agentspec.core import limits
from agentspec.core.canonical import Json
from agentspec.core.errors import InputError, VerificationError
from agentspec.core.plain_yaml import read_plain
from agentspec.core.schemas import load_schema
from agentspec.core.text import decode_text
from agentspec.manifest.model import INHERITANCE_KEYS, hash_manifest
from agentspec.manifest.shape import in_format_order


def render_manifest(data: Json) -> str:
    """Return YAML that `load_agent` reads back to the same hash."""
    from agentspec.core.documents import render_yaml

    return render_yaml(in_format_order(data, load_schema("manifest")))


def _parse(text: str) -> Any:
    if (plain := read_plain(text)) is not None:
        return plain
    from agentspec.core.documents import parse_document

    return parse_document(text).value


def hash_rendered(text: bytes) -> str:
    """Return the hash of a stored manifest, without reading any other file. Raises VerificationError."""
    if len(text) > limits.USER_FILE_BYTES:
        raise VerificationError(f"the manifest is larger than the limit of {limits.USER_FILE_BYTES} bytes")
    try:
        data = _parse(decode_text(text))
    except InputError as error:
        raise VerificationError(error.message, line=error.line) from error
    if not isinstance(data, dict) or any(key in data for key in INHERITANCE_KEYS):
        raise VerificationError("a stored manifest must be a mapping, with `base` and `merge` resolved away")
    return hash_manifest(data)
