"""A real small model: greedy decoding, one thread, no examples in the prompt."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.bench_dcp.workload import MODEL, Adaptive, AlwaysFull, PlainJson, report, run

CALLS, ROWS, NEW_TOKENS = 16, 2, 40


def main():
    torch.set_num_threads(1)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    samples = {}

    def agent(prompt, level, _batch):
        inputs = tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}],
            add_generation_prompt=True,
            return_tensors="pt",
            return_dict=True,
        )
        with torch.inference_mode():
            tokens = model.generate(**inputs, max_new_tokens=NEW_TOKENS, do_sample=False)
        answer = tokenizer.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        samples.setdefault(level, answer)
        return answer

    outcomes = {
        strategy.name: run(strategy, agent, lambda text: len(tokenizer.encode(text)), CALLS, ROWS)
        for strategy in (Adaptive, AlwaysFull, PlainJson)
    }
    report(f"Real model {MODEL}: {CALLS} calls of {ROWS} rows", outcomes)
    for level, answer in samples.items():
        print(f"first answer at {level}: {answer!r}")
