"""Find what looks like a private key or an API token, before it is published for good.

This is a net for accidents, not a guarantee. Each pattern either has a bounded length, starts only at the
edge of a word or consumes all that it scans, so a search takes linear time.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from agentspec.core.schemas import Location

REDACTED = "[redacted]"
_LITERAL = "a password or token"
_EDGE = r"(?<![A-Za-z0-9_-])"
# For tokens made only of base64 characters, which a signature could spell by chance.
_BASE64_EDGE = r"(?<![A-Za-z0-9+/])"
_KEY_LABEL = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?"

# Where a pattern has a group, the group is the secret.
_PATTERNS = [
    (kind, re.compile(pattern))
    for kind, pattern in (
        ("a private key", rf"(?s)-{{4,5}} ?BEGIN {_KEY_LABEL} ?-{{4,5}}.*?(?:END {_KEY_LABEL} ?-{{4,5}}|\Z)"),
        ("an agentspec private key", r"AGENTSPEC-SECRET-[A-Z]{1,16}-[A-Za-z0-9+/=_-]{16,}"),
        ("an age private key", r"AGE-SECRET-KEY-(?:PQ-)?1[0-9A-Z]{50,}"),
        ("an Anthropic API key", _EDGE + r"sk-ant-[a-z]{2,8}[0-9]{2}-[A-Za-z0-9_-]{20,}"),
        (
            "an OpenAI API key",
            _EDGE + r"sk-(?:(?:proj|svcacct|admin)-[A-Za-z0-9_-]{32,}|(?:or-v1-)?[A-Za-z0-9]{32,})",
        ),
        ("a GitHub token", r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{30,}"),
        ("a GitLab token", r"gl(?:pat|dt|rt|ptt|cbt|oas)-[A-Za-z0-9_.-]{20,}"),
        ("an AWS access key", _BASE64_EDGE + r"(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9+/])"),
        ("a Google API key", _BASE64_EDGE + r"AIza[A-Za-z0-9_-]{35}(?![A-Za-z0-9+/])"),
        ("a Google OAuth secret", _EDGE + r"(?:ya29\.|GOCSPX-)[A-Za-z0-9_-]{24,}"),
        ("a Slack token", _EDGE + r"(?:xox[abeprs]|xapp)-[0-9]{1,16}-[A-Za-z0-9-]{10,}"),
        ("a Slack webhook", r"hooks\.slack\.com/services/(T[A-Z0-9]{6,16}/[A-Za-z0-9/]{20,})"),
        ("a Stripe key", _EDGE + r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{20,}"),
        ("a Hugging Face token", _EDGE + r"hf_[A-Za-z0-9]{30,}"),
        ("an npm token", _EDGE + r"npm_[A-Za-z0-9]{36,}"),
        ("a PyPI token", r"pypi-Ag[A-Za-z0-9_-]{48,}"),
        ("a JSON Web Token", _EDGE + r"eyJ[A-Za-z0-9_-]{8,}+\.eyJ[A-Za-z0-9_-]{4,}+\.[A-Za-z0-9_-]{16,}"),
    )
]
_BEARER = re.compile(r"(?i:\bbearer|authorization[\"']?: ?[\"']?(?:basic|token)) {1,4}([A-Za-z0-9._~+/=-]+)")
_URL_PASSWORD = re.compile(r"://[^\s/:@]{0,256}+:([^\s/@]{1,256}+)@")
_SECRET_NAME = (
    r"(?i:(?:api|access|secret|private|signing|auth)[ _-]?key|token|secret|passw(?:or)?d|passphrase)"
)
_SECRET_KEY = re.compile(rf"(?:{_SECRET_NAME}|(?i:authorization))\Z")
_ASSIGNMENT = re.compile(_SECRET_NAME + r"[\"']?[ \t]{0,8}[:=][ \t]{0,8}[\"']?(?=([^\s\"'`,;&]{1,256}))")
_REST_OF_VALUE = re.compile(r"[^\s\"'`,;&]*")
_PLACEHOLDER = re.compile(
    r"^(?:\$[A-Za-z_]+[0-9]?\w{0,64}$|\$[{(]|[<\[{%]|(?:process\.|os\.)?env[.:\[]|secrets\.)"
    r"|your|example|placeholder|change[_-]?me|redacted|dummy|xxxx|\*\*\*|\.\.\.|…",
    re.IGNORECASE,
)
# Things that point at a secret, or are public: a URL, path, DID, hash, date or call, or an environment name.
_REFERENCE = re.compile(
    r"[a-z][a-z0-9+]{0,16}://|[.~]{1,2}/|/[a-z]{2,16}/|(?:did|sha256|ag1|arn):|[0-9]{4}-[0-9]{2}-[0-9]{2}"
    r"|[A-Za-z_][\w.]{0,64}[(\[]|[A-Z][A-Z0-9]{0,32}(?:_[A-Z0-9]{1,32}){1,8}$"
)
_WORDS = re.compile(r"[A-Z]?[a-z]++(?:[A-Z][a-z]{2,}+)*+")


class Finding(NamedTuple):
    """Where something looks like a secret, and like what. A secret key's place is its redacted name."""

    location: Location
    kind: str


def _is_literal(value: str, shortest: int = 8) -> bool:
    """Tell a credential from a word, a number, a placeholder or the name of the place where one is kept."""
    value = value[:256].rstrip(".:!?)]}")
    if len(value) < shortest or " " in value or _PLACEHOLDER.search(value) or _REFERENCE.match(value):
        return False
    if not value.isascii() or not any(character.isalpha() for character in value):
        return False
    if any(character.isdigit() for character in value):
        return True
    return len(value) >= 20 and not all(
        _WORDS.fullmatch(part) or part.isupper() for part in re.findall("[A-Za-z]+", value)
    )


def _spans(text: str) -> Iterator[tuple[int, int, str]]:
    for kind, pattern in _PATTERNS:
        for match in pattern.finditer(text):
            if "xxxxxxxx" not in match[0].lower() or kind == "a private key":
                yield *match.span(pattern.groups), kind
    for match in _BEARER.finditer(text):
        if _is_literal(match[1], shortest=12):
            yield *match.span(1), "a bearer token"
    for match in _URL_PASSWORD.finditer(text):
        if not _PLACEHOLDER.search(match[1]) and match[1].lower() not in ("password", "pass", "token"):
            yield *match.span(1), "a password in a URL"
    end = 0
    for match in _ASSIGNMENT.finditer(text):
        if match.end() >= end and _is_literal(match[1]):
            rest = _REST_OF_VALUE.match(text, match.end())
            end = rest.end() if rest else match.end(1)
            yield match.end(), end, _LITERAL


def _secrets_in(text: str) -> list[tuple[int, int, str]]:
    """Return spans that do not overlap. Of two that start together, the more exact kind is named."""
    merged: list[tuple[int, int, str]] = []
    for start, end, kind in sorted(_spans(text), key=lambda span: span[0]):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]), merged[-1][2])
        else:
            merged.append((start, end, kind))
    return merged


def without_secrets(text: str) -> str:
    """Return `text` with each secret replaced by "[redacted]"."""
    kept, position = [], 0
    for start, end, _ in _secrets_in(text):
        kept.append(text[position:start])
        position = end
    return REDACTED.join([*kept, text[position:]])


def _findings(value: Any, location: Location, named_secret: bool = False) -> Iterator[Finding]:
    if isinstance(value, str):
        kinds = [kind for _, _, kind in _secrets_in(value)]
        if not kinds and named_secret and _is_literal(value.strip()):
            kinds = [_LITERAL]
        yield from (Finding(location, kind) for kind in dict.fromkeys(kinds))
    elif isinstance(value, dict):
        for key, item in value.items():
            here = (*location, without_secrets(key))
            if here[-1] != key:
                yield from _findings(key, here)
            yield from _findings(item, here, _SECRET_KEY.search(key) is not None)
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            # As in a command line: ["--api-key", "..."].
            flag = value[index - 1] if index else None
            after_flag = isinstance(flag, str) and flag.startswith("-") and bool(_SECRET_KEY.search(flag))
            yield from _findings(item, (*location, index), named_secret or after_flag)


def find_secrets(value: Any) -> list[Finding]:
    """Search any JSON value, keys too. No finding holds the secret itself."""
    return list(_findings(value, ()))
