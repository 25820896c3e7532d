"""One large file, fetched so that an interruption costs nothing, by one bosal at a time.

Bytes gather in a partial file, which takes the real name only once it has been checked. So a file that
has the real name is whole, and a reader needs neither the lock nor the network to know it.
"""

import hashlib
import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import httpx
from filelock import FileLock, Timeout
from msgspec import Struct

from bosal.core.errors import BosalError

_HASH_BLOCK = 8 << 20


Progress = Callable[[str, int, int | None], None]
"""Takes a label, the bytes done and the total. A step that has no measure reports 0 of None."""
POLL_SECONDS = 0.05


class HubFile(Struct, frozen=True):
    path: str
    size: int | None = None
    sha256: str | None = None


async def download(client: httpx.AsyncClient, url: str, file: HubFile, target: Path, progress: Progress) -> None:
    """Raises BosalError, httpx.HTTPError or OSError."""
    async with exclusive(target, progress):
        if target.exists():
            return
        partial = _partial(target, file.sha256 or url)
        while file.size is None or partial.stat().st_size < file.size:
            before = partial.stat().st_size
            try:
                await _extend(client, url, file, partial, progress)
                break
            except httpx.TransportError:
                if partial.stat().st_size <= before:  # Another try is worth it only while each gets further.
                    raise
        if problem := await _damage(partial, file, progress):
            partial.unlink()
            raise BosalError(f"The download of {file.path} had the wrong {problem} and was removed. Try again.")
        partial.replace(target)


def _partial(target: Path, identity: str) -> Path:
    """Named for its content, so that the start of one version is never joined to the end of another."""
    partial = target.with_name(f"{target.name}.{hashlib.sha256(identity.encode()).hexdigest()[:12]}.part")
    for other in target.parent.glob(f"{target.name}.*.part"):
        if other != partial:
            other.unlink()
    partial.touch()
    return partial


async def _extend(client: httpx.AsyncClient, url: str, file: HubFile, partial: Path, progress: Progress) -> None:
    done = partial.stat().st_size
    if file.size and (lacking := file.size - done - shutil.disk_usage(partial).free) > 0:
        raise BosalError(f"{file.path} needs {lacking / 1e6:,.0f} MB more room in {partial.parent}. Free some space.")
    headers = {"accept-encoding": "identity"} | ({"range": f"bytes={done}-"} if done else {})
    async with client.stream("GET", url, headers=headers, follow_redirects=True) as response:
        if done and response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # There is nothing after what is here.
        response.raise_for_status()
        if response.status_code != httpx.codes.PARTIAL_CONTENT:  # A server may ignore the range.
            done = 0
        label = f"Downloading {Path(file.path).name}"
        progress(label, done, file.size)
        with partial.open("ab" if done else "wb") as sink:
            async for chunk in response.aiter_bytes():
                done += sink.write(chunk)
                if file.size is not None and done > file.size:
                    return
                progress(label, done, file.size)


async def _damage(partial: Path, file: HubFile, progress: Progress) -> str | None:
    if file.size not in (None, partial.stat().st_size):
        return "size"
    if file.sha256 is None:
        return None
    digest = hashlib.sha256()
    async with await anyio.open_file(partial, "rb") as source:
        while block := await source.read(_HASH_BLOCK):
            digest.update(block)
            progress(f"Checking {Path(file.path).name}", source.wrapped.tell(), file.size)
    return None if digest.hexdigest() == file.sha256 else "checksum"


@asynccontextmanager
async def exclusive(target: Path, progress: Progress) -> AsyncIterator[None]:
    """Hold the right to make `target`. The system frees the lock if its holder dies."""
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{target}.lock")
    while not lock.is_locked:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            progress(f"Waiting for another bosal to fetch {target.name}", 0, None)
            await anyio.sleep(POLL_SECONDS)
    try:
        yield
    finally:
        lock.release()
