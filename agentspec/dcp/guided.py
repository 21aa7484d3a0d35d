"""L4: a row as `field: value, field: value` on one line."""

import re
from typing import Any

from agentspec.core.errors import InputError
from agentspec.dcp.schema import Rule, Schema
from agentspec.dcp.values import dump, load_at

# Text that cannot be taken for a JSON value or a separator goes without quotes.
_BARE = re.compile(r"(?!(true|false|null|NaN|Infinity)\Z)[A-Za-z_/]([A-Za-z0-9_ ./@-]*[A-Za-z0-9_./@-])?")


def write_guided(schema: Schema, row: list[Any]) -> str:
    return ", ".join(
        f"{name}: {value if isinstance(value, str) and _BARE.fullmatch(value) else dump(value)}"
        for name, value in zip(schema.fields, row, strict=True)
    )


def is_guided(schema: Schema, line: str) -> bool:
    return line.startswith(f"{schema.fields[0]}: ")


def read_guided(schema: Schema, line: str) -> list[Any]:
    """Read a line for which `is_guided` holds. Raises InputError."""
    row = []
    start = len(schema.fields[0]) + 2
    for rule, following in zip(schema.rules.values(), (*schema.fields[1:], None), strict=True):
        separator = "" if following is None else f", {following}: "
        value, end = _value(line, start, separator, rule)
        if end < 0:
            raise InputError(f"the field {following} is missing", "Name every field, in the schema's order.")
        row.append(value)
        start = end + len(separator)
    return row


def _value(line: str, start: int, separator: str, rule: Rule) -> tuple[Any, int]:
    try:
        value, end = load_at(line, start)
        is_whole = line.startswith(separator, end) if separator else end == len(line)
        if is_whole and (isinstance(value, str) or rule.types != ("string",)):
            return value, end
    except InputError:
        pass
    if line.startswith('"', start):
        raise InputError("a quoted value is cut short, or more follows it", "Write it as a JSON string.")
    end = line.find(separator, start) if separator else len(line)
    return line[start:end], end
