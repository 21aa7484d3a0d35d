"""Read the YAML files of a registry. Most are in the plain style, and need no import of the full reader."""

from typing import Any

from agentspec.core.errors import InputError, VerificationError
from agentspec.core.plain_yaml import read_plain
from agentspec.core.text import decode_text


def parse_stored_yaml(data: bytes) -> Any:
    """Raises VerificationError."""
    try:
        text = decode_text(data)
        if (plain := read_plain(text)) is not None:
            return plain
        from agentspec.core.documents import parse_document

        return parse_document(text).value
    except InputError as error:
        raise VerificationError(error.message, line=error.line) from error
