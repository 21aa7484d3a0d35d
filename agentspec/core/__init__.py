"""Canonical JSON, YAML, keys, schemas, limits and errors. Internal."""
