"""The cost of observing, state update included, against `json.loads` of the same rows."""

import json
import random
import time

from agentspec.dcp import Competence, observe
from tests.bench_dcp.workload import LOG, records

ROWS, ROUNDS = 2_000, 100


def _ratio(name, work, lines):
    def loads():
        for line in lines:
            json.loads(line)

    best = {loads: float("inf"), work: float("inf")}
    for _ in range(ROUNDS):
        for function in best:
            start = time.process_time()
            function()
            best[function] = min(best[function], (time.process_time() - start) / len(lines) * 1e6)
    print(f"| {name} | {best[work]:.2f} us | {best[loads]:.2f} us | {best[work] / best[loads]:.2f}x |")


def main():
    lines = [json.dumps(list(record.values())) for record in records(random.Random(1), ROWS)]
    mixed = [line if index % 5 else line.replace('"src/', '1, "') for index, line in enumerate(lines)]
    state = Competence.initial()

    def in_windows(rows, size):
        texts = ["\n".join(rows[start : start + size]) for start in range(0, ROWS, size)]

        def work():
            current = state
            for text in texts:
                current = current.after(observe(text, LOG).compliant)

        return work

    print("| Observing | Per row | json.loads | Ratio |")
    _ratio("one file", in_windows(lines, ROWS), lines)
    _ratio("one file, a fifth of it faulty", in_windows(mixed, ROWS), mixed)
    _ratio("replies of 20 rows", in_windows(lines, 20), lines)
    _ratio("replies of one row", in_windows(lines, 1), lines)
