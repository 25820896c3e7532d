"""The client on real loopback sockets."""

import socket
import ssl
from contextlib import AsyncExitStack
from urllib.parse import urlsplit

import anyio
import pytest
import trustme

from bosal.core.entries import Reply
from bosal.core.errors import ProviderError
from bosal.core.events import Retry
from bosal.testing.fake import FAILURE, FakeProvider
from bosal.testing.script import Raw, Say
from bosal.testing.server import serve
from tests.support.project import PATIENCE, Events
from tests.support.providers import HELLO, ask, client, each_dialect, sse
from tests.support.sockets import listening, read_request, tls_before

HALF, FINISH = sse({"choices": [{"delta": {"content": "Hi."}}]}, {"choices": [{"finish_reason": "stop"}]})
DONE = b"data: [DONE]\n\n"


def response(body, missing=0):
    return b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(body) + missing, body)


def local(port, scheme="http"):
    return f"{scheme}://127.0.0.1:{port}/v1"


@pytest.fixture
def url():
    with serve(FakeProvider(Say("Hi.")).answer) as address:
        yield address


@pytest.fixture
def closed_port():
    with socket.socket() as held:  # Bound and not listening, so nothing else can take it.
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.mark.parametrize(
    "sent", [b"HTTP", response(b"", 9), response(HALF, 9)], ids=["half-a-status", "headers", "a-delta"]
)
async def test_a_server_that_goes_silent_is_retried_and_then_given_up(sent):
    async def go_silent(stream):
        await read_request(stream)
        await stream.send(sent)
        await anyio.sleep_forever()

    async with listening(go_silent) as port:
        with anyio.fail_after(PATIENCE):
            reply, events = await ask("chat", local(port), idle=0.1, retries=1)

    assert [retry.reason for retry in events.of(Retry)] == ["The server sent nothing for 0.1 s (BOSAL_IDLE_TIMEOUT)."]
    assert (reply.error.kind, reply.attempts) == ("transient", 2)


@each_dialect
async def test_a_failure_event_acts_at_once_though_the_socket_stays_open(dialect):
    with serve(FakeProvider(Say("Half of an answer", fault="error")).answer) as url:
        reply, _ = await ask(dialect, url)

    assert reply.error.message.startswith(FAILURE)


async def test_the_end_marker_ends_a_reply_though_the_socket_stays_open():
    with serve(FakeProvider(Raw([HALF, FINISH, DONE, HALF], stall=True)).answer) as url, anyio.fail_after(PATIENCE):
        reply, _ = await ask("chat", url, idle=600)

    assert (reply.stop, reply.text) == ("end", "Hi.")


@pytest.mark.parametrize(("sent", "stop"), [(HALF, "error"), (HALF + FINISH[:20], "error"), (HALF + FINISH, "end")])
async def test_a_broken_connection_fails_only_a_reply_that_had_not_finished(sent, stop):
    async def break_off(stream):
        await read_request(stream)
        await stream.send(response(sent, missing=9))

    async with listening(break_off) as port:
        reply, _ = await ask("chat", local(port))

    assert (reply.text, reply.stop) == ("Hi.", stop)
    assert (reply.error and reply.error.kind) == ("transient" if stop == "error" else None)


async def test_a_connection_is_reused_and_its_loss_on_reuse_goes_unnoticed():
    connections, events = [], Events()

    async def answer_two_then_hang_up(stream):
        connections.append(stream)
        for _ in range(2):
            await read_request(stream)
            await stream.send(response(HALF + FINISH + DONE))
        await read_request(stream)

    async with listening(answer_two_then_hang_up) as port, client("chat", local(port)) as model:
        replies = [await model.respond(HELLO, events) for _ in range(3)]

    assert [(reply.stop, reply.attempts) for reply in replies] == [("end", 1)] * 3
    assert (len(connections), events.of(Retry)) == (2, [])


async def test_an_interrupt_hangs_up_so_that_the_server_stops_generating():
    hung_up, events = anyio.Event(), Events()

    async def wait_for_hang_up(stream):
        await read_request(stream)
        await stream.send(response(HALF, 9))
        try:
            await stream.receive()
        except (anyio.EndOfStream, anyio.BrokenResourceError):
            hung_up.set()

    async with listening(wait_for_hang_up) as port, client("chat", local(port)) as model:
        with anyio.CancelScope() as turn:
            await model.respond(HELLO, lambda event: events(event) or turn.cancel())
        with anyio.fail_after(PATIENCE):
            await hung_up.wait()

    assert [(reply.stop, reply.text) for reply in events.of(Reply)] == [("interrupted", "Hi.")]


async def test_an_address_where_nothing_listens_is_named_without_its_password_or_a_retry(closed_port):
    reply, _ = await ask("chat", f"http://me:hunter2@127.0.0.1:{closed_port}/v1", retries=5)

    assert reply.error.message.startswith(f"Cannot connect to {local(closed_port)} (")
    assert reply.error.message.endswith("Check that the server is up, your network, and BOSAL_BASE_URL.")
    assert reply.attempts == 1


async def test_a_server_that_was_reached_before_is_waited_for():
    async with AsyncExitStack() as stack:
        with serve(FakeProvider(Say("Hi.")).answer) as url:
            model = await stack.enter_async_context(client("chat", url, retries=2))
            await model.respond(HELLO, Events())

        reply = await model.respond(HELLO, Events())

    assert (reply.error.kind, reply.attempts) == ("transient", 3)


@pytest.mark.parametrize(
    ("answer", "line"),
    [
        (Raw([b"\n<!doctype html><p>Welcome"], 200, {"content-type": "text/html"}), "not with a model's stream. Check"),
        (Raw([b"Ollama is running"], 200, {"content-type": "text/plain"}), "not with a model's stream. Check"),
        (Raw([b'{"choices": [], "error": null}'], 200, {}), "not with a model's stream. Check"),
        (Raw([b"<html><title>Not Found</title><p>..."], 404, {}), "HTTP 404: Not Found. Check BOSAL_BASE_URL; it"),
        (Raw([], 405, {}), "HTTP 405. Check BOSAL_BASE_URL; it usually ends in /v1."),
        (Raw([], 307, {"location": "/v2/chat"}), "HTTP 307, a redirect to /v2/chat. Check BOSAL_BASE_URL."),
        (Raw([b'{"error": {"code": 400, "message": "Bad field."}}'], 200, {}), "Bad field."),
    ],
)
async def test_something_that_is_no_model_is_named_after_one_request(answer, line):
    asked = []

    with serve(lambda *request: asked.append(request) or answer) as url:
        reply, _ = await ask("chat", url, retries=5)

    assert line in reply.error.message
    assert len(asked) == 1


async def test_a_header_that_http_forbids_is_named_without_its_value(url):
    reply, _ = await ask("chat", url, headers={"x-team": "line\nbreak"}, retries=5)

    assert reply.error.message == "The address or a header under [providers.custom] is not valid in HTTP."


async def test_a_listing_that_never_comes_is_given_up():
    with (
        serve(lambda *request: Raw([b"{"], stall=True)) as url,
        pytest.raises(ProviderError, match="did not answer within"),
    ):
        async with client("chat", url, idle=0.1) as model:
            await model.models()


@pytest.fixture
def private(url, tmp_path, monkeypatch):
    """A handler for the server behind a certificate from a private CA, and the file of that CA."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return tls_before(urlsplit(url).port, context), str(tmp_path / "ca.pem")


async def test_a_private_ca_is_named_as_the_trouble_until_it_is_in_ssl_cert_file(private, monkeypatch):
    handler, roots = private

    async with listening(handler) as port:
        refused, _ = await ask("chat", local(port, "https"), retries=5)
        monkeypatch.setenv("SSL_CERT_FILE", roots)
        accepted, _ = await ask("chat", local(port, "https"))

    assert "its TLS certificate is not trusted" in refused.error.message
    assert refused.error.message.endswith("For a private CA, set SSL_CERT_FILE.")
    assert (refused.attempts, accepted.text) == (1, "Hi.")


async def test_https_to_a_plain_server_suggests_http():
    async def answer_in_plain(stream):
        await stream.receive()
        await stream.send(response(b"Bad request"))

    async with listening(answer_in_plain) as port:
        reply, _ = await ask("chat", local(port, "https"))

    assert reply.error.message.endswith("it does not speak TLS. Try http:// in place of https://.")
