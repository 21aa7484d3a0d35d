"""Names of agents and supervisors, which must be safe as folder names on every system."""

import re

from agentspec.core import limits
from agentspec.core.errors import InputError

_NAME = re.compile(r"[a-z0-9]([a-z0-9._-]*[a-z0-9])?")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com[0-9]|lpt[0-9])(\..*)?")
_TAKEN_BY_FILES = re.compile(r"supervisor\.pub|.*\.agent")


def is_name(name: object) -> bool:
    return (
        isinstance(name, str)
        and len(name) <= limits.NAME_LENGTH
        and _NAME.fullmatch(name) is not None
        and ".." not in name
        and not _WINDOWS_DEVICE.fullmatch(name)
        and not _TAKEN_BY_FILES.fullmatch(name)
    )


def check_name(name: object, what: str = "name") -> str:
    if not is_name(name):
        raise InputError(
            f"{str(name)[:80]!r} cannot be used as a {what}",
            f"Use 1 to {limits.NAME_LENGTH} lower-case letters and digits, with '-', '_' or '.' between "
            "them. Windows device names such as 'con', and names ending in '.agent', are reserved.",
        )
    return str(name)
