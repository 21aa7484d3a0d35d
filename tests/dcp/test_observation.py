import json

import pytest

from agentspec import InputError
from agentspec.dcp import Channel, Schema, encode, observe
from agentspec.dcp.observation import outputs_text
from tests.dcp.samples import GOOD, LOG, RECORDS, at


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("Sure! Here is the row.", "not a row"),
        (f"The row is {GOOD}", "not a row"),
        (GOOD[:-5], "cut short"),
        ("[" * 100_000, "cut short"),
        (GOOD.replace("0.25", "NaN"), "not valid JSON"),
        (GOOD.replace("0.25", "1e999"), "not valid JSON"),
        (GOOD.replace("coder", "x" * 1_000_000), "longer than"),
        ("[]", "length is 0"),
        (GOOD.replace(",1]", ",1,2]"), "length is 7"),
        (json.dumps(RECORDS[0]), "not a JSON array"),
        ("null", "not a JSON array"),
        (GOOD.replace("0.25", '"0.25"'), "cost must be number, not string"),
        (GOOD.replace("0.25", "true"), "cost must be number, not boolean"),
        (GOOD.replace("0.25", "-1"), "cost must be at least 0"),
        (GOOD.replace("0.25", "5001"), "cost must be at most 5000"),
        (GOOD.replace(",1]", ",1.5]"), "t must be a whole number"),
        (GOOD.replace("ok", "OK"), "result must be one of"),
        (GOOD.replace('"coder"', "null"), "agent must be string, not null"),
        ('["$S","other:v1"]', "length is 2"),
        ("``", "not a row"),
        ("\udcff\x00", "not UTF-8"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_a_bad_output_counts_and_spoils_no_other(line, reason):
    seen = observe(f"{GOOD}\n{line}\n{GOOD}", LOG)
    assert seen.compliant == [True, False, True]
    assert seen.faults[0].line == 2
    assert reason in seen.faults[0].reason


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n{GOOD}\n```",
        f"```\r\n  {GOOD}\r\n```\r\n\r\n",
        f"~~~\n{GOOD}\n~~~",
        f"```json\n{GOOD}",
        f"```json {GOOD} ```",
        f"```json{GOOD}```",
        f"```json\n{GOOD}```",
        f"`{GOOD}`",
        f"```json\n{json.dumps(json.loads(GOOD), indent=2)}\n```",
        f'\ufeff["$S","task-log:v1"]\n{GOOD}',
        GOOD.replace(",1]", ",1.0]"),
    ],
)
def test_a_row_is_read_through_its_wrapping(text):
    seen = observe(text, LOG)
    assert seen.compliant == [True]
    assert seen.records == [dict(zip(LOG.fields, json.loads(GOOD), strict=True))]


def test_true_is_not_one():
    schema = Schema.parse('{"id": "s", "fields": ["a"], "types": {"a": {"enum": [1, "x"]}}}')
    assert observe("[1]\n[1.0]\n[true]\n[[1]]\n[{}]", schema).compliant == [True, True, False, False, False]


def test_guided_text_complies_only_at_l4():
    text = encode(RECORDS, LOG, "L4")
    assert observe(text + GOOD, LOG, "L4").compliant == [True] * 4
    assert observe(text, LOG, "L4").records == RECORDS
    assert observe(text, LOG, "L3").compliant == [False] * 3
    assert observe("agent: x, action: edit", LOG, "L4").faults[0].reason == "the field target is missing"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_outputs_in_any_unicode_encoding(encoding):
    data = f"{GOOD}\r\nnonsense\r\n".encode(encoding)
    assert observe(outputs_text(data), LOG).compliant == [True, False]


def test_bytes_that_are_not_text_spoil_one_line():
    data = f"{GOOD}\n".encode() + b"\x80\x00\xff\n" + GOOD.encode()
    assert observe(outputs_text(data), LOG).compliant == [True, False, True]


class Model:
    def __init__(self, answer):
        self.answer, self.prompts = answer, []

    def __call__(self, prompt):
        self.prompts.append(prompt)
        return self.answer


def test_delivering_observes_and_adapts():
    model = Model("\n".join([GOOD] * 20))
    channel = Channel(model, LOG, remembers=True)
    assert len(channel.send("Copy these.", RECORDS).records) == 20
    model.answer = "I cannot."
    for _ in range(3):
        channel.send("Copy these.", RECORDS, expect=10)
    second_lines = [prompt.split("\n")[1] for prompt in model.prompts]
    assert second_lines[0].startswith('["$S","task-log:v1","agent"')
    assert second_lines[1] == '["$S","task-log:v1"]'
    assert second_lines[2].startswith('{"$dcp":"schema"')
    assert second_lines[3].startswith("agent: coder, action: edit")
    assert "cost: <number from 0 up to 5000>" in model.prompts[3]
    assert channel.competence.observed == 50


@pytest.mark.parametrize(("remembers", "abbreviated"), [(False, [False, False]), (True, [False, True])])
def test_a_header_is_abbreviated_only_for_a_model_that_can_see_the_fields(remembers, abbreviated):
    model = Model(GOOD)
    channel = Channel(model, LOG, competence=at("L1"), remembers=remembers)
    channel.send("Go.", RECORDS)
    channel.send("Go.", RECORDS)
    assert ['"agent"' not in prompt for prompt in model.prompts] == abbreviated


@pytest.mark.parametrize("answer", ["", None, "```\n```"])
def test_silence_is_non_compliance(answer):
    assert Channel(Model(answer), LOG).send("Go.", RECORDS).compliant == [False]


def test_the_callers_faults_are_not_held_against_the_agent():
    def unreachable(_):
        raise TimeoutError

    for call, error in ((unreachable, TimeoutError), (Model({"text": GOOD}), InputError)):
        channel = Channel(call, LOG)
        with pytest.raises(error):
            channel.send("Go.", RECORDS)
        assert channel.competence.observed == 0
