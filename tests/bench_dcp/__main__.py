import sys
from importlib import import_module

PARTS = ("speed", "simulated", "model")

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"no such part: {', '.join(unknown)}. Choose from {', '.join(PARTS)}.")
for part in sys.argv[1:] or PARTS:
    import_module(f"tests.bench_dcp.{part}").main()
