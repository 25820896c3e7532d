"""A file that the model read only in turns that were rewound is one that it has not read."""

import os.path
from collections.abc import Sequence

from msgspec import structs

from bosal.core.entries import Entry, ToolResult, standing
from bosal.core.errors import ToolError
from bosal.core.text import clean
from bosal.dispatch.contract import Invocation, Output, Writes
from bosal.workspace.paths import real


def _seen(entries: Sequence[Entry]) -> dict[str, str]:
    return {path: digest for entry in entries if isinstance(entry, ToolResult) for path, digest in entry.seen.items()}


class Forgetting:
    """The tools go by everything that was ever read. This takes away what the conversation no longer holds."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.recall(entries)

    def recall(self, entries: Sequence[Entry]) -> None:
        kept = standing(entries)
        ever, still = ({}, {}) if kept is entries else (_seen(entries), _seen(kept))
        self._forgotten = {path for path, digest in ever.items() if still.get(path) != digest}

    async def before_call(self, invocation: Invocation) -> None:
        """The hook."""
        if invocation.tool.name == "write" and (path := self._forgotten_path(invocation)):
            raise ToolError(f"{path} exists, and you have not read it. Nothing was written. Read it first.")

    async def after_call(self, invocation: Invocation, output: Output) -> Output:
        """The effect. An edit shows the model only a part of a file."""
        if invocation.tool.name == "edit" and self._forgotten_path(invocation):
            return structs.replace(output, seen={})
        self._forgotten -= set(map(clean, output.seen))
        return output

    def _forgotten_path(self, invocation: Invocation) -> str:
        if not self._forgotten or not isinstance(invocation.access, Writes):
            return ""
        path = real(invocation.access.path)
        name = clean(str(path))
        return name if name in self._forgotten and os.path.isfile(path) and os.path.getsize(path) else ""
