"""The data folders that ship with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent


def resource_folder(name: str) -> Path:
    """Find `schemas` or `registry-template` in an installed wheel, or beside the package in a checkout."""
    installed = _PACKAGE / "_data" / name
    return installed if installed.is_dir() else _PACKAGE.parent / name
