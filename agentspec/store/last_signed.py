"""The last entry that this machine added to an agent of a profiles folder.

Writing the agent's pin would take a third of a retro's time, so this note extends the pin instead.
"""

import shutil
from pathlib import Path

from agentspec.core.errors import UnavailableError
from agentspec.core.keys import fingerprint
from agentspec.feed.entry import Position
from agentspec.store.files import disk_errors, home, private_folder, rewrite_small_file
from agentspec.store.folder import remove_file
from agentspec.store.pins import folder_scope

_FOLDER = "last-signed"


def _path(folder: Path | str, name: str) -> Path:
    return home() / f"{_FOLDER}/{fingerprint(folder_scope(folder))}/{name}"


def note(folder: Path, name: str, chain: str, head: Position) -> None:
    path = _path(folder, name)
    if not path.exists():
        private_folder(_FOLDER, path.parent.name)
    rewrite_small_file(path, f"{chain} {head.seq:016d} {head.entry_hash}\n".encode(), private=True)


def read(folder: Path, name: str) -> dict[str, Position]:
    path = _path(folder, name)
    try:
        with disk_errors(path):
            if not path.exists():
                return {}
            chain, seq, entry_hash = path.read_text("ascii").split()
        return {chain: Position(int(seq), entry_hash)}
    except ValueError as error:
        raise UnavailableError("this pin is damaged", "Delete the file.", path=path) from error


def drop(folder: Path, name: str) -> None:
    if (path := _path(folder, name)).exists():
        remove_file(path.parent, name)


def drop_all(folder: Path | str) -> None:
    if (path := _path(folder, "")).exists():
        with disk_errors(path):
            shutil.rmtree(path)
