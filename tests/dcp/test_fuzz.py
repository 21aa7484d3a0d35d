"""Seeded mutations of good files: only our own errors come out, and observing raises none."""

import os
import random

import pytest

from agentspec import InputError, RefusedError
from agentspec.dcp import Grants, Schema, decode, encode, observe, route
from agentspec.dcp.competence import LEVELS
from agentspec.dcp.observation import outputs_text
from agentspec.dcp.records import read_records
from tests.dcp.samples import CSV, GRANTS, LOG, PLAN, RECORDS, SCHEMA_TEXT
from tests.dcp.test_records import EUROPEAN, LINES

SCALE = 100 if os.environ.get("AGENTSPEC_LONG_FAULTS") else 1
PIECES = [
    *'[]{}",;:|\\\n\r\t \0`-.*&eE09\ufeff\u2028\xa0٣',
    *("```", "null", "true", "NaN", "1e999", "9" * 5000, "[" * 1100, '"$S"', "\\ud800", "[]", "{}", "1.0"),
]
WHERE = "  - $R: {agent: brain, where: {cost: {min: 1}, result: [ok]}}\n    $O: {rename: {t: time}}\n"


def mutated(rng, text):
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(text) + 1)
        piece = rng.choice([rng.choice(PIECES), rng.choice(PIECES), "", text[rng.randrange(start + 1) :][:9]])
        text = text[:start] + piece + text[start + rng.choice([0, 1, 1, 4, 20]) :]
    return text


def round_trip(text):
    records = read_records(text, LOG)
    assert decode(encode(records, LOG, "L4"), LOG) == records


ENCODED = [encode(RECORDS, LOG, level) for level in LEVELS]
GRANTED = Grants.parse(GRANTS, LOG)
PARSERS = {
    "rows": (1500, ENCODED, lambda text: decode(text, LOG)),
    "headers": (150, ENCODED[2:4], decode),
    "records": (1500, [CSV, EUROPEAN, LINES], round_trip),
    "schema": (80, [SCHEMA_TEXT], Schema.parse),
    "grants": (100, [GRANTS], lambda text: Grants.parse(text, LOG)),
    "plan": (100, [PLAN + WHERE], lambda text: route(RECORDS, text, GRANTED, "brain")),
}


@pytest.mark.parametrize("name", PARSERS)
def test_only_our_errors_come_out(name):
    (runs, samples, parse), rng, refused = PARSERS[name], random.Random(name), 0
    for _ in range(runs * SCALE):
        try:
            parse(mutated(rng, rng.choice(samples)))
        except (InputError, RefusedError) as error:
            assert error.hint
            refused += 1
    assert 0 < refused < runs * SCALE


def test_no_output_crashes_the_observer():
    rng = random.Random(3)
    for _ in range(1500 * SCALE):
        text = mutated(rng, f"```json\n{rng.choice(ENCODED)}```\n")
        seen = observe(outputs_text(text.encode() + rng.randbytes(rng.choice([0, 9]))), LOG, "L4")
        assert len(seen.records) + len(seen.faults) == len(seen.compliant)
        assert all(LOG.fault(list(record.values())) is None for record in seen.records)
