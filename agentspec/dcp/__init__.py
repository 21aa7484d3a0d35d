"""Observed competence and delivery in DCP: hint density, $P $O $R and task pools. Pure."""

from typing import TYPE_CHECKING

from agentspec.core.lazy import lazy_exports

if TYPE_CHECKING:
    from agentspec.dcp.channel import Channel
    from agentspec.dcp.competence import Competence
    from agentspec.dcp.grants import Grants
    from agentspec.dcp.observation import observe
    from agentspec.dcp.routing import route
    from agentspec.dcp.schema import Schema
    from agentspec.dcp.wire import decode, encode

__all__ = ["Channel", "Competence", "Grants", "Schema", "decode", "encode", "observe", "route"]
__getattr__ = lazy_exports(
    __name__,
    {
        "Channel": "agentspec.dcp.channel",
        "Competence": "agentspec.dcp.competence",
        "Grants": "agentspec.dcp.grants",
        "Schema": "agentspec.dcp.schema",
        "decode": "agentspec.dcp.wire",
        "encode": "agentspec.dcp.wire",
        "observe": "agentspec.dcp.observation",
        "route": "agentspec.dcp.routing",
    },
)
