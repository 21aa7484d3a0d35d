"""YAML 1.2's unquoted values, and a quick reader for the plain block style that `render_yaml` writes.

ruamel.yaml is the authority, but takes milliseconds for a manifest, and verifying reads one for each agent.
`read_plain` gives the same value many times sooner, or declines.
"""

import re
from typing import Any

from agentspec.core import limits

_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"(?P<integer>[-+]?[0-9]+)|(?P<prefixed>0o[0-7]+|0x[0-9a-fA-F]+)"
    r"|(?P<float>[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
    r"|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)"
)
_LONGEST_NUMBER = 400
_ENTRY = re.compile(r"([A-Za-z_][A-Za-z0-9_./-]{0,100}):(?: (.+))?")
_UNQUOTED = re.compile(r"(?:[\w./$(]|--?\w).*(?<![: ])")
_SINGLE_QUOTED = re.compile(r"'((?:[^']|'')*+)'")
_DOUBLE_QUOTED = re.compile(r'"([^"\\]*)"')
# No text within these bounds can break a limit of the full reader's.
_LONGEST_TEXT = limits.YAML_NODES
_DEEPEST_INDENT = limits.USER_NESTING


def plain_value(text: str) -> Any:
    """Resolve unquoted text. Raises ValueError for a number that JSON cannot hold exactly."""
    if text in _WORDS:
        return _WORDS[text]
    number = _NUMBER.fullmatch(text)
    if number is None:
        return text
    if number.lastgroup is not None and len(text) <= _LONGEST_NUMBER:
        value = float(text) if number["float"] else int(text, 0 if number["prefixed"] else 10)
        if abs(value) <= limits.LARGEST_INTEGER:
            return value
    raise ValueError("a number must be finite and below 2^53")


def read_plain(text: str) -> Any:
    """Return the mapping or list that `text` holds, or None if only the full reader can tell."""
    if len(text) > _LONGEST_TEXT or not text.endswith("\n") or not text.replace("\n", "").isprintable():
        return None
    lines = text.split("\n")[::-1]  # a stack, with "" at the bottom
    try:
        value = _collection(lines, "")
    except ValueError:
        return None
    return value if len(lines) == 1 else None


def _collection(lines: list[str], indent: str) -> Any:
    width, inner = len(indent), indent + "  "
    if width > _DEEPEST_INDENT or not lines[-1].startswith(indent):
        raise ValueError
    items = []
    while lines[-1].startswith(indent + "- "):
        rest = lines.pop()[width + 2 :]
        if _ENTRY.fullmatch(rest):
            lines.append(inner + rest)
            items.append(_collection(lines, inner))
        else:
            items.append(_scalar(rest))
    if items:
        return items
    members: dict[str, Any] = {}
    while not members or (lines[-1] and lines[-1].startswith(indent)):
        entry = _ENTRY.fullmatch(lines.pop(), width)
        if entry is None or entry[1] in members:
            raise ValueError
        key, rest = entry.groups()
        if rest in ("|", "|-"):
            members[key] = _block_text(lines, inner) + ("\n" if rest == "|" else "")
        else:
            members[key] = _scalar(rest) if rest else _collection(lines, inner)
    return members


def _block_text(lines: list[str], indent: str) -> str:
    block = []
    while len(lines) > 1 and (not lines[-1] or lines[-1].startswith(indent)):
        block.append(lines.pop()[len(indent) :])
    # Blank edges and a deeper first line change how YAML reads the rest.
    if not block or not block[0][:1].strip() or not block[-1].strip():
        raise ValueError
    return "\n".join(block)


def _scalar(text: str) -> Any:
    if _UNQUOTED.fullmatch(text) and ": " not in text and " #" not in text:
        return plain_value(text)
    if text in ("[]", "{}"):
        return [] if text == "[]" else {}
    if quoted := _SINGLE_QUOTED.fullmatch(text):
        return quoted[1].replace("''", "'")
    if quoted := _DOUBLE_QUOTED.fullmatch(text):
        return quoted[1]
    raise ValueError
