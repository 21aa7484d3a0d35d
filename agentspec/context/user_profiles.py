"""The user's profiles: `user/profiles.yaml` in the home folder.

The profiles and the free-form entries that they share stand in one file, so that one write changes both.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from agentspec.context.user_file import UserFile, check_keys
from agentspec.core import limits
from agentspec.core.canonical import Json, canonical
from agentspec.core.documents import Document, Location
from agentspec.core.errors import InputError
from agentspec.core.text import printable

SCHEMA_KEYS = ("name", "role", "function", "tools", "preferences", "free_text")
FIRST_PROFILE = "default"
_RESERVED = "__"


def _as_text(document: Document, location: Location, value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(_as_text(document, (*location, index), item) for index, item in enumerate(value))
    if isinstance(value, str):
        return value
    if location not in document.spellings:
        raise document.error(location, "must be text", "Put the value in quotes.")
    return document.spellings[location]


def _entries(document: Document, location: Location, mapping: Json | None) -> dict[str, str]:
    stated = {key: value for key, value in (mapping or {}).items() if value is not None}
    return {key: _as_text(document, (*location, key), value) for key, value in stated.items()}


def _interpret(document: Document) -> Json:
    value = document.value = {} if document.value is None else document.value
    check_keys(document, (), value, ("default", "profiles", "shared"))
    if isinstance(value, dict) and isinstance(value.get("profiles"), dict):
        for name, fields in value["profiles"].items():
            check_keys(document, ("profiles", name), fields, SCHEMA_KEYS)
    document.check("user-profiles")
    profiles = {
        name: _entries(document, ("profiles", name), fields)
        for name, fields in (value.get("profiles") or {}).items()
    }
    shared = _entries(document, ("shared",), value.get("shared"))
    for key in shared:
        if key in SCHEMA_KEYS:
            raise document.error(("shared", key), "this is a profile's field", "Move it into a profile.")
    default = None if value.get("default") is None else _as_text(document, ("default",), value["default"])
    if (default is None and len(profiles) > 1) or (default is not None and default not in profiles):
        raise document.error(
            ("default",),
            "must name one of the profiles",
            f"Choose one of: {', '.join(profiles) or '(none)'}.",
        )
    return {"default": default, "profiles": profiles, "shared": shared}


FILE = UserFile(
    "profiles.yaml",
    "# Your user profiles. Edit this file freely: comments are kept.\n"
    f"# A profile's keys: {', '.join(SCHEMA_KEYS)}. Other keys go under `shared`.\n",
    _interpret,
)


@dataclass(frozen=True)
class UserProfiles:
    default: str | None
    profiles: dict[str, dict[str, str]]
    shared: dict[str, str]

    @classmethod
    def of(cls, meaning: Json) -> "UserProfiles":
        default = meaning["default"] or next(iter(meaning["profiles"]), None)
        return cls(default, meaning["profiles"], meaning["shared"])

    def resolve(self, designated: str | None) -> str:
        """Name the profile to serve. A user who has none is served an empty one."""
        return designated if designated and designated in self.profiles else self.default or FIRST_PROFILE

    def require(self, name: str | None) -> str:
        """Return `name`, or the default for None. Raises InputError if there is no such profile."""
        if name is not None and name not in self.profiles:
            known = f"There are: {', '.join(self.profiles)}. " if self.profiles else ""
            raise InputError(
                f"there is no user profile {name!r}", f"{known}`agentspec user create` makes a new one."
            )
        return self.resolve(name)

    def entries(self, name: str) -> dict[str, str]:
        """Return the set fields in schema order, then the shared entries by key."""
        fields = self.profiles.get(name, {})
        shared = {key: self.shared[key] for key in sorted(self.shared) if not key.startswith(_RESERVED)}
        return {key: fields[key] for key in SCHEMA_KEYS if key in fields} | shared


def load() -> UserProfiles:
    return UserProfiles.of(FILE.read())


def plain_key(key: str) -> str:
    if not isinstance(key, str):
        raise TypeError("a profile key must be a string")
    return key.removeprefix("user.")


def _check_label(label: str, what: str) -> None:
    if not label.strip() or len(label) > limits.USER_KEY_LENGTH or printable(label) != label:
        raise InputError(f"{what} must be 1 to {limits.USER_KEY_LENGTH} visible characters on one line")


def checked_entries(entries: Mapping[str, str]) -> dict[str, str]:
    """Strip the `user.` prefix. Raises TypeError or InputError, which never quote a value."""
    checked = {plain_key(key): value for key, value in entries.items()}
    for key, value in checked.items():
        _check_label(key, "a key")
        if key.startswith(_RESERVED):
            raise InputError(f"keys that start with {_RESERVED} are reserved", "Choose another key.")
        if not isinstance(value, str):
            raise TypeError(f"the value of {key!r} must be a string")
        if len(value) > limits.TEXT_LENGTH:
            raise InputError(f"the value of {key!r} is past the limit of {limits.TEXT_LENGTH} characters")
    canonical(checked)
    return checked


def _add(meaning: Json, name: str) -> None:
    meaning["default"] = UserProfiles.of(meaning).default or name
    meaning["profiles"][name] = {}


def _put(meaning: Json, name: str, entries: dict[str, str]) -> None:
    for key, value in entries.items():
        if key in SCHEMA_KEYS and name not in meaning["profiles"]:
            _add(meaning, name)
        (meaning["profiles"][name] if key in SCHEMA_KEYS else meaning["shared"])[key] = value
    if len(meaning["shared"]) > limits.USER_SHARED_ENTRIES:
        raise InputError(
            f"there would be more than the limit of {limits.USER_SHARED_ENTRIES} free-form entries",
            "Remove some with `agentspec user edit --unset KEY`.",
        )


def create(name: str, entries: Mapping[str, str]) -> None:
    _check_label(name, "a profile's name")
    checked = checked_entries(entries)
    with FILE.editing() as meaning:
        if name in meaning["profiles"]:
            raise InputError(f"the user profile {name!r} already exists", "Use `agentspec user edit`.")
        _add(meaning, name)
        _put(meaning, name, checked)


def edit(name: str | None, entries: Mapping[str, str], unset: Iterable[str]) -> str:
    checked = checked_entries(entries)
    with FILE.editing() as meaning:
        name = UserProfiles.of(meaning).require(name)
        for key in map(plain_key, unset):
            (meaning["profiles"].get(name, {}) if key in SCHEMA_KEYS else meaning["shared"]).pop(key, None)
        _put(meaning, name, checked)
    return name


def write_resolved(designated: str | None, entries: dict[str, str], record: Callable[[str], None]) -> None:
    """Write checked entries to the profile resolved under the lock, once `record` has been told its name."""
    with FILE.editing(before_writing=lambda: record(name)) as meaning:
        name = UserProfiles.of(meaning).resolve(designated)
        _put(meaning, name, entries)


def choose_default(name: str) -> None:
    with FILE.editing() as meaning:
        meaning["default"] = UserProfiles.of(meaning).require(name)


def remove(name: str) -> None:
    with FILE.editing() as meaning:
        current = UserProfiles.of(meaning)
        if current.require(name) == current.default:
            if len(current.profiles) > 1:
                raise InputError(
                    f"{name!r} is the default profile", "Choose another first, with `agentspec user default`."
                )
            meaning["default"] = None
        del meaning["profiles"][name]
