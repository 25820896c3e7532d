"""Driving a running `bosal` process."""

import json
import os
import select
from contextlib import contextmanager

from tests.support.project import PATIENCE


@contextmanager
def running(project, *arguments, **options):
    with project.start(*arguments, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(stream, ending):
    """Reads a byte at a time, so that the rest is left for `communicate`."""
    descriptor, data = stream if isinstance(stream, int) else stream.fileno(), b""
    while not data.endswith(ending.encode()):
        assert select.select([descriptor], [], [], PATIENCE)[0], f"no {ending!r} after {data!r}"
        byte = os.read(descriptor, 1)
        assert byte, f"the end came before {ending!r}, after {data!r}"
        data += byte
    return data.decode()


def last_object(stdout):
    return json.loads(stdout.splitlines()[-1])


@contextmanager
def terminal():
    """Yields the user's end of a pseudo-terminal, and the options that give a process the other."""
    users, programs = os.openpty()
    try:
        yield users, {"stdin": programs, "stderr": programs, "start_new_session": True}
    finally:
        os.close(users)
        os.close(programs)


class Lifeline:
    """A FIFO that a command holds open, which shows when it has started and when all of it has ended."""

    def __init__(self, project):
        os.mkfifo(path := project.user / "lifeline")
        self._reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self._writer = os.open(path, os.O_WRONLY)  # Or it would read as ended before the command starts.
        self.command = f"sh -c 'sleep 60 & echo $$ $!; wait' > {path}"

    def started(self):
        """The ids of the command's processes."""
        line = read_until(self._reader, "\n")
        os.close(self._writer)
        return [int(word) for word in line.split()]

    def ended(self):
        with open(self._reader, "rb") as reader:
            return bool(select.select([reader], [], [], PATIENCE)[0]) and reader.read() == b""
