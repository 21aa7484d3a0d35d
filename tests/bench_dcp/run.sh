#!/usr/bin/env bash
# Tokens, compliance and the cost of observing. Downloads PyTorch and a 270 MB model, so CI does not run it.
# Name parts to run only those: speed, simulated, model.
set -euo pipefail
cd "$(dirname "$0")/../.."

if [ ! -f .venv-dcp/installed ]; then
  "${PYTHON:-python3}" -m venv .venv-dcp
  .venv-dcp/bin/pip install --quiet torch==2.13.0 transformers --editable .
  touch .venv-dcp/installed
fi
OMP_NUM_THREADS=1 TOKENIZERS_PARALLELISM=false exec nice .venv-dcp/bin/python -m tests.bench_dcp "$@"
