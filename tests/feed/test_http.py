import threading

import pytest

from agentspec import InputError, UnavailableError, VerificationError
from agentspec.core import limits
from agentspec.store.http import Visit, check_url


def always(server, reply):
    server.answer = lambda path, since: reply


def test_a_passing_fault_is_retried(server):
    replies = iter([lambda h: h.reply(503), lambda h: h.reply(200, b"cut", Content_Length=9), b"whole"])
    server.answer = lambda path, since: next(replies)
    assert Visit().get(server.url, 100) == b"whole"


@pytest.mark.parametrize(("status", "requests"), [(500, limits.HTTP_ATTEMPTS), (403, 1)])
def test_retries_are_bounded_and_the_query_is_not_shown(server, status, requests):
    always(server, lambda h: h.reply(status))
    with pytest.raises(UnavailableError, match=f"answered {status}") as caught:
        Visit().get(server.url + "?token=hush", 100)
    assert len(server.requests) == requests
    assert "hush" not in str(caught.value)


def endless(start, piece, pause=0.0):
    def reply(handler):
        handler.wfile.write(start)
        while True:
            handler.wfile.write(piece)
            threading.Event().wait(pause)

    return reply


@pytest.mark.parametrize(
    "reply",
    [
        b"x" * 101,
        lambda h: h.reply(200, Content_Length=10**12),
        endless(b"HTTP/1.0 200 OK\r\n\r\n", b"x" * 4096),
        endless(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", b"100\r\n" + b"x" * 256 + b"\r\n"),
    ],
    ids=["one over", "declared", "endless", "chunked"],
)
def test_an_answer_past_the_cap_is_refused(server, reply):
    always(server, reply)
    with pytest.raises(VerificationError, match="larger than the limit of 100 bytes"):
        Visit().get(server.url, 100)


def test_a_visit_has_one_allowance_of_bytes(server, monkeypatch):
    monkeypatch.setattr(limits, "SYNC_BYTES", 150)
    always(server, b"x" * 100)
    visit = Visit()
    assert len(visit.get(server.url, 100)) == 100
    with pytest.raises(UnavailableError, match="in one visit"):
        visit.get(server.url, 100)


def test_a_silent_server_times_out(server, monkeypatch):
    monkeypatch.setattr(limits, "HTTP_SILENCE_SECONDS", 0.03)
    always(server, lambda handler: handler.rfile.read(1))
    with pytest.raises(UnavailableError, match="timed out"):
        Visit().get(server.url, 100)


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nSlow: ", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_a_server_that_drips_bytes_meets_the_deadline(server, monkeypatch, start):
    monkeypatch.setattr(limits, "SYNC_SECONDS", 0.1)
    always(server, endless(start, b"x", pause=0.01))
    with pytest.raises(UnavailableError, match="timed out|took longer"):
        Visit().get(server.url, 10_000)


def test_an_answer_that_is_not_http_is_an_error(server):
    always(server, lambda handler: handler.wfile.write(b"hello\r\n"))
    with pytest.raises(UnavailableError, match="cannot fetch"):
        Visit().get(server.url, 100)


def test_redirects_are_followed_up_to_a_limit(server):
    server.answer = lambda path, since: b"here" if path == "/new" else lambda h: h.reply(301, Location="new")
    assert Visit().get(server.url, 100) == b"here"
    always(server, lambda h: h.reply(302, Location="again"))
    with pytest.raises(UnavailableError, match="too many times"):
        Visit().get(server.url, 100)


def test_a_redirect_to_another_scheme_is_refused(server, me):
    for target in (me.write("local.json", "{}").as_uri(), server.url.replace("http", "ftp"), ""):
        always(server, lambda h, target=target: h.reply(302, Location=target))
        with pytest.raises(UnavailableError, match="not a plain http or https URL"):
            Visit().get(server.url, 100)


@pytest.mark.parametrize(
    "url", ["feed.json", "http://", "http://a:port/", "http://[", "http://a/\r\nX: y", "http://me:hush@a/"]
)
def test_a_bad_url_is_refused_without_being_echoed(url):
    with pytest.raises(InputError) as caught:
        check_url(url)
    assert "hush" not in str(caught.value)


def test_a_path_with_spaces_and_accents_is_escaped_once(server):
    assert Visit().get(f"{server.base}/café au%20lait#top", 100) is None
    assert server.requests == ["/caf%C3%A9%20au%20lait"]
