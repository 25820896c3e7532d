"""Waiting for what a job prints."""

import anyio

from tests.support.project import PATIENCE


async def printed(tools, wanted, so_far=""):
    """Reads job 1 until its output holds `wanted`."""
    capture = tools.toolbox.shell.jobs[1].capture
    add, news = capture.add, anyio.Event()
    capture.add = lambda data: (add(data), news.set())
    with anyio.fail_after(PATIENCE):
        while wanted not in (so_far := so_far + capture.take()):
            await news.wait()
            news = anyio.Event()
    capture.add = add
    return so_far
