"""`site` and `card`."""

from pathlib import Path

import click

from agentspec.cli.options import PATH, command, profiles_option, registry_option, trust_option
from agentspec.cli.output import Output, Styled
from agentspec.core.text import count


@command("agentspec site _site --registry-url https://git.example/team/registry.git")
@click.argument("out", type=PATH)
@click.option(
    "--registry-url",
    metavar="URL",
    help="The git URL that the pages tell readers to pull from. Default: --registry, if that is a URL.",
)
@registry_option()
@trust_option
def site(output: Output, out: Path, registry_url: str | None, registry: str, trust: str | None) -> None:
    """Write a registry's catalogue, CVs and feeds into the folder OUT, for any file server.

    Files in OUT that this command did not write are never changed.
    """
    from agentspec.export.site import write_site

    with output.progress("Verifying agents") as progress:
        written = write_site(out, registry, trust, registry_url, progress)
    output.data({"ok": True, "path": str(out), **written._asdict()})
    output.line(
        Styled("Wrote ", "good"),
        f"{out / 'index.html'}: {count(written.agents, 'agent')} as of log entry {written.log_seq}.",
    )
    for name, fault in written.unverified.items():
        output.note(f"{name} is shown as failing verification: {fault}")


@command("agentspec card coder > agent-card.json")
@click.argument("agent")
@click.option("--cv-url", metavar="URL", help="The address of the agent's page on the registry's site.")
@click.option(
    "--binding",
    type=click.Choice(["JSONRPC", "GRPC", "HTTP+JSON"]),
    default="JSONRPC",
    show_default=True,
    help="The protocol that the agent speaks at its address.",
)
@registry_option(required=False)
@profiles_option
@trust_option
def card(
    output: Output,
    agent: str,
    cv_url: str | None,
    binding: str,
    registry: str | None,
    profiles: Path,
    trust: str | None,
) -> None:
    """Print an A2A Agent Card of an agent's live capabilities, signed by the agent's key.

    Serve it as /.well-known/agent-card.json. The registry is only named in the card, and is not contacted.
    """
    from agentspec.export.card import signed_card
    from agentspec.profile.naming import resolve_agent
    from agentspec.profile.workspace import Workspace

    workspace = Workspace(profiles, trust=trust)
    output.document(signed_card(workspace, resolve_agent(agent)[0], registry, cv_url, binding))
