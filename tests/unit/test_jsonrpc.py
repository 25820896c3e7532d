from contextlib import asynccontextmanager

import anyio
import pytest

from bosal.net import jsonrpc
from bosal.net.jsonrpc import Disconnected, Peer, RpcError, lines


@asynccontextmanager
async def pair(on_request, on_notice=lambda method, params: None, **asking):
    async def to_server(message):
        server.receive(message)

    async def to_client(message):
        client.receive(message)

    client, server = Peer(to_server, **asking), Peer(to_client, on_request, on_notice)
    async with client.running(), server.running():
        yield client, server


async def chunks(*parts):
    for part in parts:
        yield part


async def test_a_slow_request_does_not_hold_up_the_next():
    second_done, order = anyio.Event(), []

    async def answer(method, params):
        await second_done.wait() if method == "slow" else second_done.set()
        return method

    async def ask(method):
        order.append(await client.request(method))

    async with pair(answer) as (client, _), anyio.create_task_group() as tasks:
        tasks.start_soon(ask, "slow")
        tasks.start_soon(ask, "quick")

    assert order == ["quick", "slow"]


async def test_notices_arrive_before_the_request_that_follows_them():
    heard = []

    async def answer(method, params):
        return list(heard)

    async with pair(answer, lambda method, params: heard.append(params["n"])) as (client, _):
        client.notify("count", {"n": 1})
        client.notify("count", {"n": 2})

        assert await client.request("heard") == [1, 2]


@pytest.mark.parametrize(("fault", "code"), [(RpcError(7, "no"), 7), (KeyError("no"), jsonrpc.INTERNAL_ERROR)])
async def test_a_handlers_fault_is_an_error_reply(fault, code):
    async def answer(method, params):
        raise fault

    with pytest.raises(RpcError, match="no") as caught:
        async with pair(answer) as (client, _):
            await client.request("anything")

    assert caught.value.code == code


async def test_a_cancelled_caller_is_reported_and_its_handler_can_be_stopped():
    stopped = anyio.Event()

    async def answer(method, params):
        try:
            caller.cancel()
            await anyio.sleep_forever()
        finally:
            stopped.set()

    async with pair(answer, on_abandon=lambda id, method: server.cancel(id)) as (client, server):
        with anyio.CancelScope() as caller:
            await client.request("forever")
        await stopped.wait()

    assert caller.cancelled_caught


async def test_the_end_of_the_stream_fails_what_waits():
    async def answer(method, params):
        await client.read(chunks())
        await anyio.sleep_forever()

    async with pair(answer) as (client, _):
        with pytest.raises(Disconnected):
            await client.request("forever")


async def test_lines_that_are_not_messages_get_error_replies():
    sent = []

    async def send(message):
        sent.append(message["error"]["code"])

    async with Peer(send).running() as peer:
        await peer.read(chunks(b"hello\n\xff\n\r\n[]\n", b'{"id": 9, "result": 1}\n'))
        await peer.flush()

    assert sent == [jsonrpc.PARSE_ERROR, jsonrpc.PARSE_ERROR, jsonrpc.INVALID_REQUEST]


async def test_lines_are_joined_across_chunks_up_to_a_size():
    assert [line async for line in lines(chunks(b"a", b"b\r\n\nc\nd"))] == [b"ab", b"c", b"d"]
    with pytest.raises(Disconnected, match="longer than 3 bytes"):
        [line async for line in lines(chunks(b"ab", b"cd"), 3)]
