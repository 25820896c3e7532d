"""Running one script: with no terminal, with bounded output, and for a bounded time.

A script that exits may leave something running on purpose, such as a sound or an upload, which then
still holds the pipes. So the pipes belong to the event loop and not to a task: nobody has to wait for
them, and they are emptied for as long as anything writes to them.
"""

import asyncio
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import anyio

from bosal.hooks.replies import Ran
from bosal.workspace.processes import end_session

MAX_OUTPUT_BYTES = 8 << 20
"""Room for a reply that carries a whole file."""
# Output that passes through `tee` can arrive just after the script has exited.
_LATE_OUTPUT_SECONDS = 0.2


class _Input:
    def __init__(self, data: bytes) -> None:
        self.far_end, self._pipe = os.pipe()
        self._left = memoryview(data)
        os.set_blocking(self._pipe, False)
        asyncio.get_running_loop().add_writer(self._pipe, self._write)

    def _write(self) -> None:
        try:
            self._left = self._left[os.write(self._pipe, self._left) :]
        except BlockingIOError:
            return
        except BrokenPipeError:  # Many scripts never read their input.
            self._left = self._left[:0]
        if not self._left:
            asyncio.get_running_loop().remove_writer(self._pipe)
            os.close(self._pipe)


class _Output:
    def __init__(self) -> None:
        self._pipe, self.far_end = os.pipe()
        self._kept = bytearray()
        self.closed = anyio.Event()
        os.set_blocking(self._pipe, False)
        asyncio.get_running_loop().add_reader(self._pipe, self._read)

    @property
    def text(self) -> str:
        return self._kept.decode(errors="replace")

    def _read(self) -> None:
        try:
            data = os.read(self._pipe, 1 << 16)
        except BlockingIOError:
            return
        self._kept += data[: MAX_OUTPUT_BYTES - len(self._kept)]
        if not data:
            asyncio.get_running_loop().remove_reader(self._pipe)
            os.close(self._pipe)
            self.closed.set()


async def run_script(argv: Sequence[str], data: bytes, folder: Path, environ: Mapping[str, str], timeout: float) -> Ran:
    """If it runs out of time or is cancelled, everything that it started ends too."""
    await anyio.lowlevel.checkpoint_if_cancelled()
    stdin, stdout, stderr = _Input(data), _Output(), _Output()
    try:
        with anyio.CancelScope(shield=True):  # A process that has started must be known, to be stopped.
            process = await anyio.open_process(
                [word.encode(errors="surrogateescape") for word in argv],  # Whatever the locale is.
                stdin=stdin.far_end,
                stdout=stdout.far_end,
                stderr=stderr.far_end,
                cwd=folder,
                env=environ,
                start_new_session=True,
            )
    except (OSError, ValueError) as error:
        return Ran(None, fault=f"could not start ({error.strerror if isinstance(error, OSError) else error})")
    finally:
        for pipe in (stdin, stdout, stderr):
            os.close(pipe.far_end)
    status = None
    try:
        with anyio.move_on_after(timeout):
            status = await process.wait()
    finally:
        if status is None:
            await end_session(process.pid)
            with anyio.move_on_after(1, shield=True):
                await process.wait()
    with anyio.move_on_after(_LATE_OUTPUT_SECONDS):
        await stdout.closed.wait()
        await stderr.closed.wait()
    return Ran(status, stdout.text, stderr.text, f"timed out after {timeout:g} s" if status is None else "")
