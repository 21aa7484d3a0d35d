"""A thin wrapper round the user's own model call, so that observing is a side effect of delivering."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from agentspec.core.errors import InputError
from agentspec.dcp.competence import Competence
from agentspec.dcp.observation import Observation, observe
from agentspec.dcp.schema import Rule, Schema
from agentspec.dcp.wire import encode, header, level_sent


def _in_words(rule: Rule) -> str:
    stated = rule.stated
    if "enum" in stated:
        return " or ".join(map(str, stated["enum"]))
    bounds = [f"{word} {stated[key]}" for key, word in (("min", "from"), ("max", "up to")) if key in stated]
    return " ".join([" or ".join(rule.types) or "value", *bounds])


def reply_format(schema: Schema, level: str) -> str:
    if level == "L4":
        form = ", ".join(f"{name}: <{_in_words(rule)}>" for name, rule in schema.rules.items())
        return f"Reply only with lines of this form:\n{form}"
    return f"Reply only with JSON arrays, one a line, in this schema:\n{header(schema, level)}"


class Channel:
    """Sends records to one agent at its level, and moves the level by what comes back.

    `call` takes a prompt and returns the model's text. `reply` is the schema of the answers, by default
    `schema`. Pass `remembers=True` if `call` continues one conversation: only then can the model expand an
    abbreviated header. Use a channel from one thread at a time.
    """

    def __init__(
        self,
        call: Callable[[str], str | None],
        schema: Schema,
        reply: Schema | None = None,
        *,
        competence: Competence | None = None,
        remembers: bool = False,
    ) -> None:
        self.competence = competence or Competence.initial()
        self._call, self._schema, self._reply = call, schema, reply or schema
        self._remembers, self._seen = remembers, False

    def send(self, task: str, records: Iterable[Mapping[str, Any]], *, expect: int = 1) -> Observation:
        """Ask for at least `expect` rows. An exception from `call` passes through, and is not counted."""
        level = self.competence.level
        rows = encode(records, self._schema, self.competence, seen=self._seen)
        form = reply_format(self._reply, level_sent(self.competence, self._seen))
        answer = self._call(f"{task}\n{rows}{form}")
        if not isinstance(answer, str | None):
            raise InputError(
                f"the model call returned {type(answer).__name__}, not text", "Return the reply's text."
            )
        self._seen = self._remembers
        observation = observe(answer or "", self._reply, level, expect=expect)
        self._count(observation.compliant)
        return observation

    def _count(self, compliant: list[bool]) -> None:
        self.competence = self.competence.after(compliant)
