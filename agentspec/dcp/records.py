"""Read records from JSON, JSON Lines or CSV, told apart by content."""

import re
from collections.abc import Iterator
from typing import Any

from agentspec.core.canonical import Json
from agentspec.core.errors import InputError
from agentspec.dcp.schema import Schema
from agentspec.dcp.tables import csv_records
from agentspec.dcp.values import load_at
from agentspec.dcp.wire import row_of

_SPACE = re.compile(r"\s*")
_JSON_START = re.compile(r"\s*(\{|\[\s*([\[\]{\"0-9-]|$))")


def _skip(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


def _json_records(text: str) -> Iterator[tuple[int | None, Any]]:
    """Yield each record with its line. Those inside an array are known by their number alone."""
    line, counted, position = 1, 0, _skip(text, 0)
    while position < len(text):
        line += text.count("\n", counted, position)
        counted = position
        try:
            value, end = load_at(text, position)
        except InputError as error:
            error.line = error.line or line
            raise
        if isinstance(value, list):
            yield from ((None, record) for record in value)
        else:
            yield line, value
        position = _skip(text, end)


def read_records(text: str, schema: Schema, decimal: str | None = None) -> list[Json]:
    """Return records that fit the schema. `decimal` is a CSV's decimal mark. Raises InputError."""
    if not text.strip():
        raise InputError("the file is empty", "Give records as JSON, JSON Lines or CSV.")
    if text.lstrip().startswith(("```", "//")):
        raise InputError("the file starts with a code fence or a comment", "Keep only the records.", line=1)
    found = _json_records(text) if _JSON_START.match(text) else csv_records(text, schema, decimal)
    records = []
    for number, (line, record) in enumerate(found, 1):
        try:
            row = row_of(schema, record)
        except InputError as error:
            raise InputError(f"record {number}: {error.message}", error.hint, line=line) from error
        records.append(dict(zip(schema.fields, row, strict=True)))  # one copy of the names for all
    return records
