"""A feed as files that any web server can serve.

    feed.json            the newest page; this is the URL to follow
    pages/<seq>.json     the page whose first entry is <seq>
    checkpoint.json      the latest checkpoint, with the rotations that lead to its key
    snapshot.json        the state at that checkpoint
    facts/<hex>.json     AgentFacts documents, by their SHA-256

A page starts at every multiple of `PAGE_SPAN`, and wherever the one before it had to end early. So a
reader finds any entry without an index.
"""

from collections.abc import Iterable

from agentspec.core.canonical import Json, digest, stored
from agentspec.feed.entry import ROTATION
from agentspec.feed.pages import Feed

PAGE_SPAN = 500
FEED_FILE = "feed.json"
CHECKPOINT_FILE = "checkpoint.json"
SNAPSHOT_FILE = "snapshot.json"
JOINING_POINT = "agentspec-joining-point/1"


def page_file(first_seq: int) -> str:
    return f"pages/{first_seq}.json"


def facts_file(facts_hash: str) -> str:
    return f"facts/{facts_hash.removeprefix('sha256:')}.json"


def static_files(feed: Feed, facts: Iterable[Json] = ()) -> dict[str, bytes]:
    """Return each file's bytes by its relative path. Written in this order, none names a missing one."""
    files = {facts_file(digest(document)): stored(document) for document in facts}
    start = 0
    while True:
        page = feed.page(start - 1 if start else None, PAGE_SPAN - start % PAGE_SPAN)
        if start and not page["entries"]:
            break
        newest = files[page_file(start)] = stored(page)
        if not page["entries"]:
            break
        start += len(page["entries"])
    if checkpoint := feed.latest_checkpoint:
        rotations = [e.document for e in feed.counting if e.type == ROTATION and e.seq < checkpoint.seq]
        files[SNAPSHOT_FILE] = stored(feed.state(checkpoint.seq))
        files[CHECKPOINT_FILE] = stored(
            {"version": JOINING_POINT, "rotations": rotations, "checkpoint": checkpoint.document}
        )
    return files | {FEED_FILE: newest}
