"""The one door through which stored files are read, whether from a commit or a plain folder."""

from collections.abc import Iterable
from typing import Protocol


class Tree(Protocol):
    """Files addressed by paths with "/" between the parts. The folder "" is the top.

    `read` and `files` raise VerificationError, naming the path, for a symlink, a submodule, a name that
    is not UTF-8, or a file larger than `limit`.
    """

    def read(self, path: str, limit: int = ...) -> bytes | None:
        """Return a file's bytes, or None if there is no such file."""

    def names(self, folder: str) -> list[str]:
        """Return the sorted names directly inside a folder; those of folders end in "/"."""

    def files(self, folder: str, limit: int = ...) -> dict[str, bytes]:
        """Return every file below a folder, keyed by its path from that folder."""

    def prefetch(self, paths: Iterable[str]) -> None:
        """Say which files and folders are about to be read, so that a remote is asked once for all."""
