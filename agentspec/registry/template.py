"""The files that a new registry starts with, besides its data."""

from agentspec.core.resources import resource_folder
from agentspec.store.chains import Files


def template_files() -> Files:
    folder = resource_folder("registry-template")
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }
