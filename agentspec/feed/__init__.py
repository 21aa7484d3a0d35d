"""Signed chains: entries, heads, pages, checkpoints and forks. Pure and internal."""
