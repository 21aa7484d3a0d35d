"""`redact` leaves the text in no file, whatever the field that holds it is called."""

import json

from tests.dcp.samples import GOOD, SCHEMA_TEXT


def files_holding(machine, text):
    return [path for path in (machine.work / "profiles").rglob("*.json") if text in path.read_text()]


def test_text_goes_from_every_field_of_announced_facts(me):
    me.run("capability", "announce", me.manifest(), "review-acme", "--interface", "a2a")
    (built,) = (me.work / "profiles/coder/capabilities/facts").iterdir()
    facts = json.loads(built.read_text()) | {"x_deployment": {"status": "live at acme"}}
    options = ["--interface", "a2a", "--facts", me.write("facts.json", json.dumps(facts))]
    me.run("capability", "announce", "coder", "deploy", *options)
    result = me.json("redact", "coder", "--text", "acme")
    assert (result["redacted_entries"], result["remaining_entries"]) == (2, 0)
    assert files_holding(me, "acme") == []
    assert set(me.json("capability", "list", "coder")["capabilities"]) == {"review-[redacted]", "deploy"}


def test_text_goes_from_the_id_of_an_observed_schema(me):
    schema = me.write("log.json", SCHEMA_TEXT.replace("task-log", "acme-log"))
    me.run("observe", me.manifest(), me.write("out.txt", GOOD), "--schema", schema)
    assert me.json("redact", "coder", "--text", "acme")["redacted_entries"] == 1
    assert files_holding(me, "acme") == []
    assert me.json("verify", "profiles")["ok"]
