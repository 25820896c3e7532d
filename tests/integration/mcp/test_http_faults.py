import json

import pytest

from bosal.testing.script import Raw
from bosal.testing.server import serve
from tests.support.mcp import report, started, tool

EVENTS = {"content-type": "text/event-stream"}
RESULTS = {
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}},
    "tools/list": {"tools": [tool("slow")], "nextCursor": "the same for ever"},
}


def event(id, result):
    return f"data: {json.dumps({'jsonrpc': '2.0', 'id': id, 'result': result})}\r\n\r\n".encode()


def server(on_call):
    """Leaves each stream open after its reply. A call gets `on_call`, and its result only when it is resumed."""
    calls = []

    def answer(method, path, headers, body):
        if headers.get("last-event-id") == "7":
            return Raw([event(calls[-1], {"content": [{"type": "text", "text": "At last."}]})], 200, EVENTS)
        message = json.loads(body or "{}")
        if "id" not in message:
            return Raw([], 202 if body else 405, {})
        if message["method"] == "tools/call":
            calls.append(message["id"])
            return on_call
        return Raw([b": ping\n\n", event(message["id"], RESULTS[message["method"]])], 200, EVENTS, stall=True)

    return serve(answer)


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        (Raw([b"id: 7\ndata:\n\n"], 200, EVENTS), "At last."),
        (Raw([b": nothing\n\n"], 200, EVENTS), "It hung up before it had answered."),
        (Raw([b"<html>"], 200, {"content-type": "text/html"}), "Its reply (text/html) is not MCP."),
        (Raw([b"Back soon."], 503, {}), "It answered HTTP 503: Back soon."),
        (Raw([], 307, {"location": "https://other.invalid/mcp"}), "It redirects to https://other.invalid/mcp."),
        (Raw([], 403, {"www-authenticate": 'Bearer error="insufficient_scope", scope="write"'}), "setting: write."),
    ],
)
async def test_a_call_that_goes_wrong_is_resumed_or_explained(project, monkeypatch, reply, text):
    monkeypatch.setattr("bosal.mcp.http.RECONNECT_SECONDS", 0)

    with server(reply) as url:
        async with started(project, {"s": {"url": url}}) as tools:
            result = await tools.mcp__s__slow()

    assert text in result.text


async def test_a_server_that_is_down_is_named_without_the_key_in_its_address(project):
    with server(None) as url:
        pass

    async with started(project, {"s": {"url": f"{url}?key=k7Qz9mW2xV5tR8pL"}}) as tools:
        shown = report(tools.toolbox, "s")

    assert shown.error.startswith("Cannot reach 127.0.0.1:")
    assert "k7Qz9mW2xV5tR8pL" not in repr(shown)
