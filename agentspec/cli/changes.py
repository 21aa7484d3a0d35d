"""Say what a command changed in a registry."""

from typing import TYPE_CHECKING

from agentspec.cli.output import Output, Styled
from agentspec.core.text import count

if TYPE_CHECKING:
    from agentspec.registry.change import Change


def report_change(
    output: Output,
    change: "Change",
    dry_run: bool,
    details: dict[str, object] | None = None,
    branch: str | None = None,
) -> None:
    connection = change.view.connection
    output.data({"ok": True, **(details or {}), **change.to_dict(), "dry_run": dry_run})
    for problem in change.skipped:
        output.note(f"Not sealed: {problem.describe()}")
    for subject in change.subjects:
        output.line(Styled("  + ", "good"), subject)
    commits = count(len(change.subjects), "commit")
    if not change.subjects:
        output.line(f"Nothing to do: {connection.location} is up to date.")
    elif dry_run:
        output.line(f"Would make {commits} in {connection.location}. Nothing was changed.")
    elif branch is not None:
        output.line(Styled("Prepared ", "good"), f"{commits} on the branch {branch}.")
    elif not connection.is_published(change.tip):
        output.line(
            Styled("Committed ", "good"), f"{commits} in {connection.location}. Publish with `git push`."
        )
    else:
        output.line(Styled("Published ", "good"), f"{commits} to {connection.location}.")
    if change.subjects and not change.is_sealed and branch is None:
        output.line("Not sealed yet: the holder of the log key does that, with `agentspec registry seal`.")
