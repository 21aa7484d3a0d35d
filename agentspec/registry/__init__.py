"""Publish to a registry, pull from it, verify it, and follow its feeds."""

from typing import TYPE_CHECKING

from agentspec.core.lazy import lazy_exports

if TYPE_CHECKING:
    from agentspec.registry.assignment import assign
    from agentspec.registry.pulling import pull
    from agentspec.registry.pushing import push
    from agentspec.registry.verifying import verify

__all__ = ["assign", "pull", "push", "verify"]
__getattr__ = lazy_exports(
    __name__,
    {
        "assign": "agentspec.registry.assignment",
        "pull": "agentspec.registry.pulling",
        "push": "agentspec.registry.pushing",
        "verify": "agentspec.registry.verifying",
    },
)
