"""`transfer`, and the options that all commands share which publish a change of keys or owners."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from agentspec.cli.changes import report_change
from agentspec.cli.options import (
    branch_options,
    command,
    dry_run_option,
    profiles_option,
    registry_option,
    require_registry,
    trust_option,
)
from agentspec.cli.output import Output

if TYPE_CHECKING:
    from agentspec.registry.change import Target

transfer = click.Group("transfer", help="Hand an agent to another supervisor.")


def target_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Gather where and how to publish into `target`. A command's own `--local` needs no registry."""

    @functools.wraps(function)
    def gathered(
        output: Output,
        registry: str | None,
        trust: str | None,
        branch: str | None,
        fork: str | None,
        dry_run: bool,
        **arguments: Any,
    ) -> Any:
        from agentspec.core.errors import InputError
        from agentspec.registry.change import Target

        if arguments.get("local") and (branch or fork or dry_run):
            raise InputError("--local publishes nothing", "Leave out --branch, --fork and --dry-run.")
        location = "" if arguments.get("local") else require_registry(registry)
        return function(output, target=Target(location, trust, branch, fork, dry_run), **arguments)

    return registry_option(required=False)(branch_options(trust_option(dry_run_option(gathered))))


@command("agentspec transfer offer coder research-team", group=transfer)
@click.argument("agent")
@click.argument("to", metavar="HANDLE|KEY")
@profiles_option
@target_options
def offer(output: Output, agent: str, to: str, profiles: Path, target: "Target") -> None:
    """Offer your agent to an admitted supervisor. Your say ends at once, and this cannot be withdrawn."""
    from agentspec.profile.naming import resolve_agent
    from agentspec.profile.workspace import Workspace
    from agentspec.registry import transferring

    name = resolve_agent(agent)[0]
    done = transferring.offer(name, to, Workspace(profiles), target)
    made = done.agent.tenures[-1].offer
    details = {"name": name, "did": done.agent.did, "to": made and made.payload["to"]}
    report_change(output, done.change, target.dry_run, {**details}, target.branch)
    if not target.dry_run:
        output.line(f"They take it with `agentspec transfer accept {name}`.")


@command("agentspec transfer accept coder", group=transfer)
@click.argument("agent")
@profiles_option
@target_options
def accept(output: Output, agent: str, profiles: Path, target: "Target") -> None:
    """Become the owner of an agent that was offered or reassigned to you."""
    from agentspec.profile.naming import resolve_agent
    from agentspec.profile.workspace import Workspace
    from agentspec.registry import transferring

    name = resolve_agent(agent)[0]
    done = transferring.accept(name, Workspace(profiles), target)
    details = {"name": name, "did": done.agent.did, "owner": done.agent.owner}
    report_change(output, done.change, target.dry_run, {**details}, target.branch)
    if not target.dry_run:
        output.line(
            f"Next, `agentspec pull {name}`. Whoever held its key can still announce capabilities, until you "
            f"run `agentspec key replace-agent {name}`."
        )
