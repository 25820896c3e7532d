import os
import socket
from contextlib import ExitStack

import anyio

from bosal.shell.network.ports import Acceptor
from tests.support.project import PATIENCE


async def test_a_closed_listener_leaves_alone_whoever_gets_its_descriptor_next():
    reader, writer = os.pipe()
    os.write(writer, b".")
    async with anyio.create_task_group() as tasks:
        with ExitStack() as closing:
            Acceptor(tasks, print).listen(server := socket.socket(), ("127.0.0.1", 0), anyio.sleep, closing)
            number = server.fileno()
            await anyio.wait_all_tasks_blocked()
        os.dup2(reader, number)

        with anyio.move_on_after(PATIENCE) as waiting:
            await anyio.wait_readable(number)

    for each in (reader, writer, number):
        os.close(each)
    assert not waiting.cancelled_caught
