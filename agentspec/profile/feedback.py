"""Read a sprint's feedback as people write it. What is signed stays for ever, so doubt is an error."""

import math
import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from agentspec.core import limits
from agentspec.core.canonical import Json, canonical
from agentspec.core.documents import Document
from agentspec.core.errors import InputError, notify
from agentspec.core.schemas import load_schema

_LISTS = ("blockers", "notes", "tools", "pr_urls")
_COUNTS = ("time_s", "tests_passing", "tasks_completed", "tasks_total")
_NUMBERS = ("clarity", "review_cycles", *_COUNTS)
_OTHER_NAMES = {"technologies": "tools", "skills": "tools", "avg_clarity": "clarity", "status": "assessment"}
_NUMBER = re.compile(r"[-+]?[0-9]{1,16}(\.[0-9]+)?")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}\.[0-9]{3}")


def clean_feedback(feedback: Mapping[str, Any] | Document) -> Json:
    """Return feedback that fits its schema, with every list a list. Raises InputError naming the field."""
    document = feedback if isinstance(feedback, Document) else Document(feedback)
    if not isinstance(document.value, Mapping):
        raise document.error(
            (), "feedback must be a mapping of fields", "Start with `assessment: completed`."
        )
    known = load_schema("feedback")["properties"]
    clean: Json = {}
    for name, value in document.value.items():
        if name not in known:
            _unknown(document, str(name), [key for key in known if key not in document.value])
        elif name in _LISTS:
            clean[name] = _texts(document, name, value)
        elif value is not None:
            clean[name] = (
                _number(document, name, value) if name in _NUMBERS else _text(document, (name,), value)
            )
    if "assessment" not in clean:
        raise document.error((), "assessment is missing", "Add `assessment:` completed, partial or failed.")
    clean["assessment"] = clean["assessment"].lower()
    if clean.get("role") == "":
        del clean["role"]
    Document(clean, document.path, document.lines).check("feedback")
    if clean.get("tasks_completed", 0) > clean.get("tasks_total", math.inf):
        raise document.error(("tasks_completed",), "must not be more than tasks_total")
    return clean


def clean_label(value: object, what: str) -> str:
    text = str(value).strip() if isinstance(value, str | int) else ""
    if not 0 < len(text) <= limits.LABEL_LENGTH:
        raise InputError(f"{what} must be text of 1 to {limits.LABEL_LENGTH} characters")
    canonical(text)
    return text


def _unknown(document: Document, name: str, absent: list[str]) -> None:
    spelling = name.strip().lower()
    close = get_close_matches(_OTHER_NAMES.get(spelling, spelling), absent, n=1, cutoff=0.8)
    if close:
        raise document.error((name,), "there is no such field", f"Did you mean `{close[0]}`?")
    notify(f"The feedback field {name[:80]!r} is not known, and is not recorded.")


def _text(document: Document, location: tuple[str | int, ...], value: Any) -> str:
    text = document.spellings.get(location, value)
    if not isinstance(text, str):
        raise document.error(location, "must be text", "Put quotes round text that holds ': '.")
    try:
        canonical(text)
    except InputError as error:
        raise document.error(location, "is not valid Unicode", error.hint) from error
    return text.replace("\r\n", "\n").strip()


def _texts(document: Document, name: str, value: Any) -> list[str]:
    if isinstance(value, list | tuple):
        texts = [_text(document, (name, i), item) for i, item in enumerate(value) if item is not None]
    elif value is None:
        texts = []
    elif name == "tools":
        texts = [tool.strip() for tool in re.split("[,;]", _text(document, (name,), value))]
    else:
        texts = [_text(document, (name,), value)]
    return [text for text in texts if text]


def _number(document: Document, name: str, value: Any) -> int | float:
    written = value.strip() if isinstance(value, str) else document.spellings.get((name,), "")
    # A timer writes three decimals too, but as a number, and without zeros at the end.
    is_from_a_timer = name == "time_s" and not isinstance(value, str) and not written.endswith("0")
    if name in _COUNTS and _GROUPED.fullmatch(written):
        if not is_from_a_timer:
            raise document.error((name,), "could be a decimal or thousands", "Write it without a separator.")
        notify(f"time_s {written} is read with a decimal point, and recorded as {round(value)}.")
    if isinstance(value, str) and _NUMBER.fullmatch(written):
        value = float(written)
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 2**53:
        raise document.error((name,), "must be a number", "Write digits only, with '.' before any decimals.")
    # A timer gives fractions of a second, which the portfolio does not keep.
    return round(value) if value == int(value) or (name == "time_s" and value > 0) else float(value)
