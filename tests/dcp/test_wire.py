import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentspec import InputError
from agentspec.core.text import printable
from agentspec.dcp import Competence, Schema, decode, encode, observe
from agentspec.dcp.competence import LEVELS
from tests.dcp.samples import GOOD, LOG, RECORDS, SCHEMA_FILE, at

EXPANDED = ["$S", "task-log:v1", *LOG.fields]


@pytest.mark.parametrize(
    ("level", "header"),
    [("L0", list(LOG.fields)), ("L1", ["$S", "task-log:v1"]), ("L2", EXPANDED), ("L3", SCHEMA_FILE)],
)
def test_each_level_has_its_header(level, header):
    lines = [json.loads(line) for line in encode(RECORDS, LOG, level).splitlines()]
    assert lines == [header, *(list(record.values()) for record in RECORDS)]


def test_guided_rows_name_every_field():
    assert encode(RECORDS[1:2], LOG, "L4") == (
        "agent: tester, action: test, target: null, result: failed, cost: 1200.5, t: 2\n"
    )


@pytest.mark.parametrize(
    ("state", "rows_before_reminders"),
    [(at("L1"), []), (at("L2"), [25]), (at("L3"), [10, 20]), (Competence.initial(), [10, 20])],
)
def test_reminders_come_at_the_anchor_density(state, rows_before_reminders):
    lines = [json.loads(line) for line in encode(RECORDS * 10, LOG, state).splitlines()[1:]]
    places = [index for index, line in enumerate(lines) if line == EXPANDED]
    assert [place - earlier for earlier, place in enumerate(places)] == rows_before_reminders


TRAPS = [
    "$S",
    "s",
    "a",
    "😀b",
    "null",
    "1",
    " x",
    ", 😀b: ",
    "```",
    "\u2028\x85\x1b[2J",
    "##[x]",
    "\ud800",
    "",
]
VALUES = st.recursive(
    st.sampled_from(TRAPS) | st.text() | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.none() | st.booleans() | st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=3,
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.fixed_dictionaries({"a": VALUES, "😀b": VALUES}), max_size=3))
def test_any_records_survive_every_level(records):
    schema = Schema("s", ["a", "😀b"])
    for level in LEVELS:
        text = encode(records, schema, level)
        assert json.dumps(decode(text, schema), sort_keys=True) == json.dumps(records, sort_keys=True)
        assert all(printable(line) == line and "##[" not in line for line in text.split("\n"))


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("fields", [["a", "b"], ["😀b", "a"], ['"q', "a"]])
def test_a_row_that_looks_like_a_header_stays_a_row(level, fields):
    schema = Schema("s", fields)
    records = [dict(zip(fields, row, strict=True)) for row in (fields, ["$S", "s"], [2**70 + 1, "x"])] * 12
    text = encode(records, schema, level)
    assert decode(text, schema) == observe(text, schema, level).records == records


def test_a_header_with_the_fields_needs_no_schema():
    counted = json.dumps(["$S", "task-log:v1", 6, *LOG.fields])
    assert decode(f"{counted}\n{GOOD}") == decode(f"{counted}\n{GOOD}", LOG) == observe(GOOD, LOG).records
    assert decode(encode(RECORDS * 9, LOG, "L2")) == decode(encode(RECORDS * 9, LOG, "L3")) == RECORDS * 9
    for level in ("L0", "L1", "L4"):
        with pytest.raises(InputError, match="Give the schema"):
            decode(encode(RECORDS, LOG, level))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (GOOD[:-3], "not valid JSON"),
        (GOOD + GOOD, "more follows"),
        ('["$S","task-log:v2"]', "not that of task-log:v1"),
        (json.dumps(["$S", "task-log:v1", *reversed(LOG.fields)]), "not that of"),
        ('agent: "cut', "cut short"),
    ],
)
def test_decoding_names_the_bad_line(line, message):
    with pytest.raises(InputError, match=message) as caught:
        decode(f"{GOOD}\n\n{line}", LOG)
    assert caught.value.line == 3


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({}, "record 1: the field a is missing"),
        ({"a": 1, "b": 2}, "'b' is not in the schema"),
        ([1], "must be an object"),
        ({"a": {1: 2}}, "would change"),
        ({"a": [(1, 2)]}, "would change"),
        ({"a": b"x"}, "not bytes"),
        ({"a": float("nan")}, "cannot be written"),
    ],
)
def test_what_would_be_lost_is_refused(record, message):
    with pytest.raises(InputError, match=message):
        encode([record], Schema("s", ["a"]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fieldCount": 5}, "fieldCount: must be 6"),
        ({"fields": ["a", "a"]}, "must not repeat"),
        ({"fields": ["$S"], "fieldCount": 1}, "field's name"),
        ({"types": {"cots": {}}}, "types.cots: is not among"),
        ({"types": {"cost": {"minimum": 0}}}, "'minimum' was unexpected"),
        ({"types": {"cost": {"min": "0"}}}, "types.cost.min: must be of type number"),
        ({"types": {"cost": {"type": "float"}}}, "must be one of string, number"),
        ({"types": {"cost": {"min": 2, "max": 1}}}, "above"),
        ({"types": {"agent": {"type": "string", "max": 9}}}, "numbers only"),
        ({"types": {"t": {"type": "integer", "enum": ["1"]}}}, "must be integer"),
    ],
)
def test_a_faulty_schema_is_explained(change, message):
    with pytest.raises(InputError, match=message) as caught:
        Schema.parse(json.dumps(SCHEMA_FILE | change, indent=1), "log.json")
    assert caught.value.path == "log.json"
    assert caught.value.line
