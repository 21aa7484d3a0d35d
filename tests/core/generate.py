"""Seeded sources of awkward JSON values, and of damage to values and text."""

import copy
import math
import struct

WORDS = [
    *(
        "",
        " ",
        "a",
        "no",
        "null",
        "~",
        "true",
        "1.10",
        "1e3",
        "0x1F",
        "0o7",
        "010",
        "1_000",
        ".inf",
        "-",
        ".",
    ),
    *(
        "<<",
        "=",
        "---",
        "...",
        "a: b",
        "a #b",
        "a:",
        "- a",
        "? a",
        "[]",
        "{}",
        "*a",
        "&a",
        "!a",
        "|",
        ">",
        "%a",
    ),
    *("'", '"', "\\", "\n", "\n\n", "\r\n", "\t", "\0", "\x1b", "\x7f", "\x85", "\xa0", "\u2028", "\ufeff"),
    *("café", "cafe\u0301", "\U0001f600", "\ufb33", "\uffff", "\u0663", "2026-01-02", "1.0,", "e1,", "null,"),
]
NUMBERS = [0, 1, -1, 10, 2**53 - 1, 0.0, -0.0, 1.0, 0.5, 1e-5, 1e-6, 1e-7, 1.5e-7, 5e-324, 1e15, 100.25]
LARGE_NUMBERS = [2**53, -(2**53), 2**64, 1e16, 1e20, 1e21, 1.5e300, math.inf, math.nan]


def text(rng):
    return "".join(rng.choices(WORDS, k=rng.choice((1, 1, 1, 2, 3))))


def any_float(rng):
    if rng.random() < 0.5:
        return struct.unpack("d", rng.randbytes(8))[0]
    return round(rng.uniform(-10, 10), rng.randrange(17)) * 10.0 ** rng.randrange(-9, 23)


def value(rng, depth=3, large=False):
    """A JSON value. With `large`, also numbers that cannot be signed or written as YAML."""
    kind = rng.randrange(8 if depth else 5)
    if kind < 3:
        return text(rng)
    if kind == 3:
        if large and rng.random() < 0.5:
            return rng.choice([*LARGE_NUMBERS, any_float(rng)])
        return rng.choice(NUMBERS)
    if kind == 4:
        return rng.choice((True, False, None))
    items = [value(rng, depth - 1, large) for _ in range(rng.randrange(4))]
    return items if kind == 5 else {text(rng): item for item in items}


def _slots(container):
    for key in list(container) if isinstance(container, dict) else range(len(container)):
        yield container, key
        if isinstance(container[key], dict | list):
            yield from _slots(container[key])


def damaged_value(rng, original):
    """A copy with one member dropped, added, replaced or slightly changed."""
    holder = [copy.deepcopy(original)]
    container, key = rng.choice(list(_slots(holder)))
    old, action = container[key], rng.randrange(4)
    if action == 0 and container is not holder:
        del container[key]
    elif action == 1 and isinstance(old, dict):
        old[text(rng)] = value(rng, 1)
    elif action == 1 and isinstance(old, list):
        old.append(rng.choice([*old, value(rng, 1)]))
    elif action == 2 and isinstance(old, str):
        container[key] = rng.choice((old + "\n", damaged_text(rng, old), old * 70))
    elif action == 2 and type(old) is int:
        container[key] = rng.choice((float(old), old + 0.5, old + 1, -old, bool(old)))
    else:
        container[key] = value(rng, 1)
    return holder[0]


def damaged_text(rng, original):
    start = rng.randrange(len(original) + 1)
    end = start + rng.choice((0, 0, 1, 2, 8))
    return original[:start] + rng.choice(("", "  ", text(rng), original[start:end] * 2)) + original[end:]
