"""`profile` and `retro`."""

from dataclasses import asdict
from pathlib import Path

import click

from agentspec.cli.cv import print_cv
from agentspec.cli.folder import Folder, folder_options
from agentspec.cli.importing import import_profile
from agentspec.cli.options import PATH, command, profiles_option, supervisor_option
from agentspec.cli.output import Output, Styled
from agentspec.core.text import count

profile = click.Group("profile", help="Create, show or import a signed profile.")
profile.add_command(import_profile)


@command("agentspec profile create coder.agent", group=profile)
@click.argument("manifest", type=PATH)
@profiles_option
@supervisor_option
def create(output: Output, manifest: Path, profiles: Path, supervisor: str | None) -> None:
    """Seed a profile from a manifest. One that exists keeps its history."""
    from agentspec.manifest import load_agent
    from agentspec.profile import ProfileManager

    created = ProfileManager(profiles, supervisors=filter(None, [supervisor])).create_profile(
        load_agent(manifest)
    )
    output.data(created.to_dict())
    output.line(Styled(f"{created.agent_id}@{created.manifest_version} ", "good"), created.did)
    sizes = count(len(created.portfolio), "sprint"), count(len(created.memories), "memory", "memories")
    output.line(f"{sizes[0]}, {sizes[1]} and {count(len(created.skills), 'skill')} in {profiles}")


@command("agentspec profile show coder", group=profile)
@click.argument("agent")
@folder_options
def show(output: Output, agent: str, folder: Folder) -> None:
    """Verify an agent's profile, and print its CV."""
    cv = folder.open(agent)[1].to_dict()
    output.data(cv)
    print_cv(output, cv)


@command("agentspec profile list", name="list", group=profile)
@profiles_option
def list_profiles(output: Output, profiles: Path) -> None:
    """Name the agents in the profiles folder."""
    from agentspec.profile import ProfileManager

    names = ProfileManager(profiles).list_profiles()
    output.data({"agents": names})
    for name in names:
        output.line(name)
    if not names:
        output.line(f"There is no profile in {profiles}. `agentspec profile create MANIFEST` makes one.")


@command('agentspec retro coder feedback.yaml --sprint sprint-1 --project "Anomaly detector"')
@click.argument("agent")
@click.argument("file", type=PATH)
@click.option("--sprint", required=True, metavar="ID", help="Unique within the project.")
@click.option("--project", required=True, metavar="NAME", help="What the sprint was for.")
@profiles_option
def retro(output: Output, agent: str, file: Path, sprint: str, project: str, profiles: Path) -> None:
    """Sign the result of a sprint. FILE is its feedback, as YAML or JSON."""
    from agentspec.core.documents import read_document
    from agentspec.profile import ProfileManager
    from agentspec.profile.feedback import clean_feedback, clean_label
    from agentspec.profile.naming import resolve_agent

    feedback = clean_feedback(read_document(file))
    sprint, project = clean_label(sprint, "--sprint"), clean_label(project, "--project")
    (name, manifest), manager = resolve_agent(agent), ProfileManager(profiles)
    found = manager.create_profile(manifest) if manifest else manager.load_profile(name)
    result = manager.process_retro(found, feedback, sprint, project)
    recorded = {"sprint_id": sprint, "project": project, "assessment": feedback["assessment"]}
    output.data({"agent_id": name, "did": found.did, **recorded, **asdict(result)})
    if not result.is_new:
        output.line(f"{sprint} of {project} was already signed with this result. Nothing changed.")
        return
    output.line(
        Styled("Signed ", "good"),
        f"{sprint} of {project} for {name} ({feedback['assessment']}): ",
        count(result.memories_added, "new memory", "new memories"),
        f", {result.memories_repeated} seen before, ",
        f"{count(result.skills_proven, 'skill')} proven.",
    )
