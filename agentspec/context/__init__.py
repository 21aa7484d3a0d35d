"""What an agent gets at run time: the user's profile and its own verified memories, with a trace."""

from typing import TYPE_CHECKING

from agentspec.core.lazy import lazy_exports

if TYPE_CHECKING:
    from agentspec.context.execution import Context, open_context
    from agentspec.context.interface import ProfileInterface

__all__ = ["Context", "ProfileInterface", "open_context"]
__getattr__ = lazy_exports(
    __name__,
    {
        "Context": "agentspec.context.execution",
        "ProfileInterface": "agentspec.context.interface",
        "open_context": "agentspec.context.execution",
    },
)
