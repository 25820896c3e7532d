"""Reusing the output of read-only calls, where it cannot be stale.

Sizes and timestamps prove nothing: two writes can share a clock tick, and tools restore timestamps.
So a read is reused only if the file's bytes have the digest that they had. Nothing so cheap can vouch for
a search, which is therefore kept only within one reply, and only until something might have written.
"""

from collections import defaultdict

import anyio

from bosal.dispatch.contract import Access, Output, Reads, Searches
from bosal.workspace.files import current_digest
from bosal.workspace.paths import real

_MOST_READS = 64


class Cache:
    def __init__(self) -> None:
        self._reads: dict[str, Output] = {}
        self._searches: dict[str, Output] = {}
        self._locks: defaultdict[str, anyio.Lock] = defaultdict(lambda: anyio.Lock(fast_acquire=True))

    def lock(self, call: str) -> anyio.Lock:
        """Twin calls that run together take turns, so that the second finds the first's output."""
        return self._locks[call]

    async def find(self, call: str, access: Access) -> Output | None:
        if isinstance(access, Searches):
            return self._searches.get(call)
        if not isinstance(access, Reads):
            self._searches.clear()
        elif output := self._reads.get(call):
            now = await anyio.to_thread.run_sync(current_digest, access.path)
            if output.seen == {str(real(access.path)): now}:
                return output
        return None

    def keep(self, call: str, access: Access, output: Output) -> None:
        if isinstance(access, Searches):
            self._searches[call] = output
        elif isinstance(access, Reads):
            self._reads[call] = output
            if len(self._reads) > _MOST_READS:
                del self._reads[next(iter(self._reads))]

    def end_reply(self) -> None:
        self._searches.clear()
        self._locks.clear()
