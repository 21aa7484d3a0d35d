"""An AGENT on the command line is a name, or the path of a manifest."""

from pathlib import Path

from agentspec.core.names import is_name
from agentspec.manifest.loading import FOLDER_MANIFESTS, load_agent
from agentspec.manifest.model import Manifest


def resolve_agent(agent: str) -> tuple[str, Manifest | None]:
    """Return the agent's name, and its manifest if a path was given."""
    path = Path(agent)
    is_path = path.suffix in (".yaml", ".yml") and path.is_file()
    if is_name(agent) and not is_path and not any((path / name).is_file() for name in FOLDER_MANIFESTS):
        return agent, None
    manifest = load_agent(path)
    return manifest.name, manifest
