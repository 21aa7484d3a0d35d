"""Seeded manifests and feedback of the size that teams write."""

from agentspec.manifest.model import Manifest

_words = str.split
TOOLS = _words(
    "python pandas fastapi pytest postgres redis docker kubernetes terraform react typescript rust "
    "web-search spark kafka airflow grafana playwright graphql pytorch"
)
CAPABILITIES = _words(
    "review-code summarise translate extract-tables triage-tickets write-tests forecast "
    "detect-anomalies answer-questions plan-migration"
)
_WORDS = _words(
    "the cache queue worker schema index retry timeout migration fixture token quota shard replica "
    "parser stream batch lock cursor upload invoice report dashboard alert threshold silently skips "
    "blocks drops repeats needs ignores overflows when after before during empty stale nested remote "
    "nightly read-only concurrent large missing a of with on rows files requests dates"
)


def sentence(random):
    return " ".join(random.choices(_WORDS, k=random.randint(7, 18))).capitalize()


def manifest(random, name, version="1.0.0"):
    return Manifest(
        {
            "name": name,
            "version": version,
            "description": sentence(random),
            "author": "Benchmark",
            "license": "MIT",
            "tags": random.sample(TOOLS, 2),
            "model": {"capability": "reasoning-mid", "preferred": ["vendor/large", "local/small"]},
            "skills": random.sample(TOOLS, 3),
            "behavior": {"persona": "careful-engineer", "traits": ["cite-sources", "test-first"]},
            "expose": [{"name": c, "description": sentence(random)} for c in random.sample(CAPABILITIES, 3)],
        }
    )


def feedback(random):
    return {
        "assessment": random.choices(("completed", "partial", "failed"), (80, 15, 5))[0],
        "clarity": random.randint(4, 10),
        "blockers": [sentence(random) for _ in range(random.randint(0, 2))],
        "notes": [sentence(random)],
        "tools": random.sample(TOOLS, random.randint(1, 3)),
        "time_s": random.randint(30, 4000),
        "tests_passing": random.randint(0, 300),
    }
