"""Simulated agents. Their error rates are assumptions; only the token counts and the adapting are real."""

import json
import random

from transformers import AutoTokenizer

from agentspec.dcp.guided import write_guided
from tests.bench_dcp.workload import (
    MODEL,
    REPLY,
    Adaptive,
    AlwaysFull,
    CompactJson,
    Conversation,
    PlainJson,
    report,
    run,
)

# The chance that one output is malformed, by what the agent was sent.
AGENTS = {
    "accurate": {"L1": 0.01, "L2": 0.01, "L3": 0.01, "L4": 0.01, "JSON": 0.01},
    "middling": {"L1": 0.15, "L2": 0.10, "L3": 0.06, "L4": 0.05, "JSON": 0.06},
    "weak": {"L1": 0.70, "L2": 0.55, "L3": 0.40, "L4": 0.15, "JSON": 0.20},
}
TOKENIZERS = (MODEL, "openai-community/gpt2")


def simulate(error_rates):
    rng = random.Random(2)

    def line(level, record):
        row = [record[name] for name in REPLY.fields]
        if rng.random() < error_rates[level]:
            return rng.choice(["Here is the next row.", json.dumps(row)[:-4], json.dumps(row[:1])])
        if level == "JSON":
            return json.dumps(dict(zip(REPLY.fields, row, strict=True)))
        return write_guided(REPLY, row) if level == "L4" else json.dumps(row)

    return lambda _prompt, level, batch: "\n".join(line(level, record) for record in batch)


def compare(agent, tokenizer_name, calls, rows):
    tokenizer = AutoTokenizer.from_pretrained(tokenizer_name, model_max_length=10**9)
    outcomes = {
        strategy.name: run(
            strategy, simulate(AGENTS[agent]), lambda text: len(tokenizer.encode(text)), calls, rows
        )
        for strategy in (Adaptive, Conversation, AlwaysFull, PlainJson, CompactJson)
    }
    report(f"SIMULATED {agent} agent: {calls} calls of {rows} rows, tokens of {tokenizer_name}", outcomes)


def main():
    for agent in AGENTS:
        compare(agent, MODEL, 100, 20)
    compare("accurate", MODEL, 400, 5)
    compare("accurate", MODEL, 20, 100)
    compare("accurate", TOKENIZERS[1], 100, 20)
