import json
import random
import re

import jsonschema
import jsonschema_rs
import pytest
from hypothesis import HealthCheck, Phase, given, settings, strategies

from agentspec import VerificationError
from agentspec.core.schemas import (
    fast_check,
    first_violation,
    load_schema,
    reference_validator,
    require_valid,
    schema_names,
)
from tests.core import generate

NAMES = sorted(schema_names())
_matches = {}


def matching(pattern):
    """A few strings that match, the same in every run."""
    if pattern not in _matches:
        found = _matches[pattern] = []

        @settings(
            max_examples=3,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(strategies.from_regex(pattern, fullmatch=True, alphabet=strategies.characters(codec="ascii")))
        def collect(text):
            found.append(text)

        collect()
    return _matches[pattern]


def example(rng, rule, root, depth=0):
    """Build a document that is likely to fit, so that damage to it lands near the edge of the schema."""
    if not isinstance(rule, dict) or depth > 8:
        return generate.value(rng, 0)
    if "$ref" in rule:
        target = root
        for part in rule["$ref"].split("/")[1:]:
            target = target[part]
        return example(rng, target | {k: v for k, v in rule.items() if k != "$ref"}, root, depth)
    for keyword in ("oneOf", "anyOf"):
        if keyword in rule:
            rest, choice = {k: v for k, v in rule.items() if k != keyword}, rng.choice(rule[keyword])
            both = rest.get("properties", {}) | choice.get("properties", {})
            required = rest.get("required", []) + choice.get("required", [])
            extra = {"properties": both, "required": required} if both else {}
            return example(rng, rest | choice | extra, root, depth)
    if "const" in rule or "enum" in rule:
        return rng.choice(rule.get("enum") or [rule.get("const")])
    kind = rule.get("type", "object" if "properties" in rule else "string")
    kind = rng.choice(kind) if isinstance(kind, list) else kind
    if kind == "object":
        known, required = rule.get("properties", {}), rule.get("required", [])
        rules = dict.fromkeys(required, True) | {
            k: v for k, v in known.items() if k in required or rng.random() < 0.5
        }
        if isinstance(rule.get("additionalProperties"), dict):
            rules[example(rng, rule.get("propertyNames", {}), root)] = rule["additionalProperties"]
        return {key: example(rng, inner, root, depth + 1) for key, inner in rules.items()}
    if kind == "array":
        rules = rule.get("prefixItems") or [rule.get("items", {})] * rule.get("minItems", rng.randrange(2))
        return [example(rng, inner, root, depth + 1) for inner in rules]
    if kind == "string":
        return rng.choice(matching(rule["pattern"])) if "pattern" in rule else "x" + generate.text(rng)
    numbers = [rule.get("minimum", 1), rule.get("maximum", 1)]
    return {"boolean": True, "null": None}.get(kind, rng.choice(numbers))


@pytest.mark.parametrize("name", NAMES)
def test_jsonschema_rs_agrees_with_jsonschema(name):
    rng, schema = random.Random(name), load_schema(name)
    verdicts = set()
    for attempt in range(200):
        if attempt >= 8 and len(verdicts) == 2:
            break
        base = example(rng, schema, schema)
        for document in [base, *(generate.damaged_value(rng, base) for _ in range(8))]:
            expected = reference_validator(name).is_valid(document)
            assert fast_check(name)(document) == expected, document
            verdicts.add(expected)
    assert verdicts == {True, False}, "the examples never came near this schema's edge"


def test_every_schema_is_draft_2020_12_with_patterns_that_both_read_alike():

    for name in NAMES:
        schema = load_schema(name)
        assert schema["$schema"] == jsonschema.Draft202012Validator.META_SCHEMA["$id"]
        assert jsonschema_rs.meta.is_valid(schema), name
        text = json.dumps(schema)
        assert "patternProperties" not in text, name
        assert not re.search(r'"\$ref": "[^#]', text), name
        for pattern in map(json.loads, re.findall(r'"pattern": ("(?:[^"\\]|\\.)*")', text)):
            outside_classes = re.sub(r"\[[^]]*\]", "", re.sub(r"\\.", "", pattern))
            assert not re.search(r"\\[dwsbDWSB]", pattern), name
            assert "$" not in outside_classes[:-1], name


def test_a_final_newline_does_not_slip_past_a_pattern():
    assert first_violation("manifest", {"name": "a\n"}).location == ("name",)


def test_a_refusal_names_the_field_and_not_the_value():
    with pytest.raises(VerificationError, match=r"trust\.exec: must be one of none") as caught:
        require_valid("manifest", {"name": "a", "trust": {"exec": "confidential"}})
    assert "confidential" not in str(caught.value)
