"""`recall`: what has left the model's window, from the log and from stored artifacts."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Annotated

import anyio
from msgspec import Meta

from bosal.core.entries import Entry, ToolResult, standing
from bosal.core.errors import ToolError
from bosal.dispatch.contract import Arguments, Output, Progress, Tool
from bosal.store.journal import Journal

_PAGE_CHARS = 24_000
_ARTIFACT = re.compile(r"\bhandle (a[0-9a-f]{12})\b")


class RecallArguments(Arguments, frozen=True):
    handle: str = ""
    query: Annotated[str, Meta(description="Words that must all be on one line")] = ""
    offset: Annotated[int, Meta(ge=0)] = 1
    limit: Annotated[int, Meta(ge=1)] = 200


class Recall(Tool[RecallArguments]):
    name = "recall"
    description = (
        "Bring back what was cut or compacted. Give a handle to page its lines, a query to search this "
        "whole session, or both to search one output."
    )
    arguments = RecallArguments
    read_only = True

    def __init__(self, journal: Journal | None, room: Callable[[], int | None]) -> None:
        """`room` gives the tokens that one result may take, if there is a limit."""
        self._journal = journal
        self._room = room

    def access(self, args: RecallArguments) -> None:
        return None

    async def run(self, args: RecallArguments, progress: Progress) -> Output:
        from bosal.context import recall

        name, query = args.handle.strip().lower(), args.query.strip()
        if self._journal is None:
            raise ToolError("There is no session here, so there is nothing to recall.")
        if not (name or query):
            raise ToolError("Give a handle, a query, or both.")
        # A token can be as little as one character, and a page that had to be shortened would hide its middle.
        paging = max(args.offset, 1), args.limit, min(_PAGE_CHARS, self._room() or _PAGE_CHARS)
        if not query:
            return Output(recall.page(self._lines(self._journal, name), *paging))
        found: list[str] = []
        sources = [(name, "", self._lines(self._journal, name))] if name else self._everything(self._journal)
        for source, about, lines in sources:
            await anyio.lowlevel.checkpoint()
            for number, excerpt in recall.hits(lines, query):
                found.append(f"{source}{about} line {number}: {excerpt}")
                if len(found) > args.offset + recall.MOST_HITS:
                    return Output(recall.listing(found, *paging))
        return Output(recall.listing(found, *paging))

    def _lines(self, journal: Journal, name: str) -> Iterable[str]:
        from bosal.context.handles import handle, text_of

        if (chunks := journal.artifact(name)) is not None:
            return _decoded(chunks)
        entry: Entry | None = next((each for each in journal.entries if handle(each) == name), None)
        if entry is None:
            raise ToolError(f"Nothing is stored under {name}. Search with a query, or run the call again.")
        return text_of(entry).split("\n")

    def _everything(self, journal: Journal) -> Iterator[tuple[str, str, Iterable[str]]]:
        """The latest first, without earlier searches, which would match themselves."""
        from bosal.context.handles import handle, label, text_of

        for entry in reversed(standing(journal.entries)):
            if isinstance(entry, ToolResult) and entry.name == self.name:
                continue
            about = f" ({label(entry).partition(': ')[0]})"
            stored = _ARTIFACT.findall(entry.text[-1000:]) if isinstance(entry, ToolResult) else []
            for name in stored:
                yield name, about, _decoded(journal.artifact(name) or ())
            lines = text_of(entry).split("\n")
            yield handle(entry), about, (line * (not line.startswith(f"{self.name} {{")) for line in lines)


def _decoded(chunks: Iterable[bytes]) -> Iterator[str]:
    rest: list[str] = []
    for text in codecs.iterdecode(chunks, "utf-8", "replace"):
        *whole, last = text.split("\n")
        for line in whole:
            yield "".join([*rest, line])
            rest = []
        rest.append(last)
    if any(rest):
        yield "".join(rest)
