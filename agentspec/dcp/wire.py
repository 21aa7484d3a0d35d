"""Records to DCP text and back."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from agentspec.core import limits
from agentspec.core.canonical import Json, check_nesting
from agentspec.core.documents import Document
from agentspec.core.errors import InputError
from agentspec.dcp.competence import LEVELS, USUAL_ANCHORS, Competence
from agentspec.dcp.guided import is_guided, read_guided, write_guided
from agentspec.dcp.schema import HEADER_MARK, Schema
from agentspec.dcp.values import dump, load

# A row that would read as a header has its first character escaped: the same JSON, but other text.
_ESCAPED = re.compile(r'\[[ \t]*"\\u')


def header(schema: Schema, level: str) -> str | None:
    forms = {
        "L0": list(schema.fields),
        "L1": [HEADER_MARK, schema.id],
        "L2": [HEADER_MARK, schema.id, *schema.fields],
        "L3": schema.to_dict(),
    }
    return dump(forms[level]) if level in forms else None


def row_of(schema: Schema, record: Any) -> list[Any]:
    """Return a record's values in the schema's order. Raises InputError rather than lose anything."""
    if not isinstance(record, Mapping):
        raise InputError("a record must be an object", "Give each as a mapping from field to value.")
    if record.keys() != schema.rules.keys():
        for name in record:
            if name not in schema.rules:
                raise InputError(f"{str(name)[:80]!r} is not in the schema", "Add it there, or remove it.")
        missing = next(name for name in schema.fields if name not in record)
        raise InputError(f"the field {missing} is missing", "Give every field; write null for no value.")
    row = [record[name] for name in schema.fields]
    if fault := schema.fault(row):
        raise InputError(fault, "Correct the record, or the schema.")
    if any(isinstance(value, list | dict) for value in row):
        if json.loads(dump(row)) != row:
            raise InputError("a nested value would change as JSON", "Use lists, and text as keys.")
        check_nesting(row, limits.USER_NESTING)
    return row


def rows_of(schema: Schema, records: Iterable[Mapping[str, Any]]) -> list[list[Any]]:
    rows = []
    for number, record in enumerate(records, 1):
        try:
            rows.append(row_of(schema, record))
        except InputError as error:
            raise InputError(f"record {number}: {error.message}", error.hint) from error
    return rows


def _write_row(schema: Schema, row: list[Any]) -> str:
    text = dump(row)
    if row[0] == HEADER_MARK or tuple(row) == schema.fields:
        units = row[0][0].encode("utf-16-be").hex(" ", 2).split()
        return '["' + "".join(f"\\u{unit}" for unit in units) + text[len(dump(row[0][0])) :]
    return text


def level_sent(competence: Competence, seen: bool) -> str:
    """An abbreviated header means nothing to an agent that has not `seen` the field names."""
    return "L2" if competence.level == "L1" and not seen else competence.level


def encode(
    records: Iterable[Mapping[str, Any]], schema: Schema, to: Competence | str = "L2", *, seen: bool = False
) -> str:
    """Write records for an agent in the state `to`, or at a level such as "L2". Raises InputError.

    An agent at L1 gets the abbreviated header only if it has `seen` the field names, and can still see them.
    """
    if isinstance(to, Competence):
        level, density = level_sent(to, seen), to.anchor_density
    elif to in LEVELS:
        level, density = to, USUAL_ANCHORS[to]
    else:
        raise InputError(f"there is no level {to!r}", f"Choose one of {', '.join(LEVELS)}.")
    rows = rows_of(schema, records)
    if level == "L4":
        return "".join(f"{write_guided(schema, row)}\n" for row in rows)
    reminder = header(schema, "L0" if level == "L0" else "L2")
    every = round(1 / density) if density * len(rows) > 1 else 0
    lines = [header(schema, level)]
    for index, row in enumerate(rows):
        if every and index and index % every == 0:
            lines.append(reminder)
        lines.append(_write_row(schema, row))
    return "".join(f"{line}\n" for line in lines)


def is_header(schema: Schema, value: Any, line: str) -> bool:
    """Whether a parsed line is one of this schema's headers."""
    if isinstance(value, dict):
        return value.get("$dcp") == "schema" and (value.get("id"), value.get("fields")) == (
            schema.id,
            list(schema.fields),
        )
    if not isinstance(value, list) or _ESCAPED.match(line):
        return False
    names = list(schema.fields)
    return value == names or (
        value[:2] == [HEADER_MARK, schema.id] and value[2:] in ([], names, [len(names), *names])
    )


def _marked(value: Any, line: str) -> bool:
    """Whether a parsed line claims to be the header of some schema."""
    if isinstance(value, dict):
        return "$dcp" in value
    return isinstance(value, list) and value[:1] == [HEADER_MARK] and not _ESCAPED.match(line)


def _schema_from(line: str) -> Schema:
    value = load(line) if line.startswith(("[", "{")) else None
    if not _marked(value, line) or (isinstance(value, list) and len(value) < 3):
        raise InputError("the text does not start with an L2 or L3 header", "Give the schema as well.")
    return Schema.of(Document(value))


def _read_line(schema: Schema, line: str) -> list[Any] | None:
    if is_guided(schema, line):
        value = read_guided(schema, line)
    else:
        value = load(line)
        if is_header(schema, value, line):
            return None
        if _marked(value, line):
            raise InputError(f"this header is not that of {schema.id}", "Decode with the matching schema.")
    if fault := schema.fault(value):
        raise InputError(fault, "Correct the row, or give the schema that it was written with.")
    return list(value)


def decode(text: str, schema: Schema | None = None) -> list[Json]:
    """Read DCP text of any level. L0, L1 and L4 need the schema. Raises InputError, with the line."""
    records = []
    for number, line in enumerate(text.removeprefix("\ufeff").split("\n"), 1):
        if not (line := line.strip()):
            continue
        try:
            schema = schema or _schema_from(line)
            row = _read_line(schema, line)
        except InputError as error:
            error.line = number
            raise
        if row is not None:
            records.append(dict(zip(schema.fields, row, strict=True)))
    return records
