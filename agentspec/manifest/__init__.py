"""Agent manifests: load one, resolve its parents, and hash it."""

from typing import TYPE_CHECKING

from agentspec.core.lazy import lazy_exports

if TYPE_CHECKING:
    from agentspec.manifest.loading import load_agent
    from agentspec.manifest.model import Manifest

__all__ = ["Manifest", "load_agent"]
__getattr__ = lazy_exports(
    __name__, {"Manifest": "agentspec.manifest.model", "load_agent": "agentspec.manifest.loading"}
)
