"""Publish to a registry, pull from it, verify it, and follow its feeds."""

from typing import TYPE_CHECKING

from agentspec.core.lazy import lazy_exports

if TYPE_CHECKING:
    from agentspec.registry.assignment import assign
    from agentspec.registry.git_subscriber import RegistrySubscriber
    from agentspec.registry.pulling import pull
    from agentspec.registry.pushing import push
    from agentspec.registry.subscriber import Subscriber, Update
    from agentspec.registry.verifying import verify

__all__ = ["RegistrySubscriber", "Subscriber", "Update", "assign", "pull", "push", "verify"]
__getattr__ = lazy_exports(
    __name__,
    {
        "RegistrySubscriber": "agentspec.registry.git_subscriber",
        "Subscriber": "agentspec.registry.subscriber",
        "Update": "agentspec.registry.subscriber",
        "assign": "agentspec.registry.assignment",
        "pull": "agentspec.registry.pulling",
        "push": "agentspec.registry.pushing",
        "verify": "agentspec.registry.verifying",
    },
)
