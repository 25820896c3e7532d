"""`recall`: what has left the model's window, from the log and from stored artifacts."""

import codecs
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Annotated, NamedTuple

import anyio
from msgspec import Meta

from bosal.context import recall
from bosal.context.handles import handle, images_under, label, text_of
from bosal.core.entries import Compaction, Entry, ToolResult, standing
from bosal.core.errors import StoreError, ToolError
from bosal.dispatch.contract import Arguments, Output, Progress, Tool
from bosal.store.journal import Journal

_LINES_BETWEEN_PAUSES = 20_000
PATTERN_SECONDS = 5.0


class Source(NamedTuple):
    handle: str
    lines: Iterable[str]
    about: str = ""
    repeats: bool = False
    """It holds the ends, and some numbered lines, of an artifact that has been searched already."""


class RecallArguments(Arguments, frozen=True):
    handle: str = ""
    query: Annotated[str, Meta(description="Words on one line, or a regex")] = ""
    offset: Annotated[int, Meta(ge=0)] = 1
    limit: Annotated[int, Meta(ge=1)] = 200


class Recall(Tool[RecallArguments]):
    name, kind = "recall", "load"
    always_granted = True
    description = (
        "Bring back what was cut or compacted. Give a handle to page it, a query to search the session, or both."
    )
    arguments = RecallArguments
    lean = True
    read_only = True

    def __init__(self, journal: Journal | None, room: Callable[[], int | None]) -> None:
        """`room` gives the tokens that one result may take, if there is a limit."""
        self._journal = journal
        self._room = room

    def access(self, args: RecallArguments) -> None:
        return None

    async def run(self, args: RecallArguments, progress: Progress) -> Output:

        name, query = args.handle.strip().lower(), args.query.strip()
        if self._journal is None:
            raise ToolError("There is no session here, so there is nothing to recall.")
        if not (name or query):
            raise ToolError("Give a handle, a query, or both.")
        offset = max(args.offset, 1)
        try:
            if not query:
                text = recall.page(_lines(self._journal, name), offset, args.limit, self._room())
                return Output(text, images=images_under(name, self._journal.entries) if offset == 1 else ())
            sources = [Source(name, _lines(self._journal, name))] if name else _everything(self._journal)
            pattern = _Pattern(query) if recall.may_be_pattern(query) else None
            found = await _search(sources, query, pattern, offset + recall.MOST_HITS)
        except StoreError as error:
            raise ToolError(f"{error} Tell the user, and run the call again if you need its output.") from error
        if pattern and pattern.problem and not found:
            raise ToolError(f"No line holds those words. {pattern.problem}")
        if pattern and not found:
            return Output("No line matches that pattern, or holds it as words.")
        listing = recall.listing(found, offset, args.limit, self._room())
        return Output(listing).noting(pattern.problem if pattern and pattern.is_slow else "")


class _Pattern:
    """A query as a regular expression. If it is a broken or slow one, the search goes on for its words alone."""

    def __init__(self, query: str) -> None:
        from bosal.workspace.search import compile_pattern

        self.problem, self.is_slow = "", False
        self._seconds = PATTERN_SECONDS
        try:
            self._compiled = compile_pattern(query, ignore_case=True)
        except ToolError as error:
            self.problem = str(error)

    def find(self, line: str) -> int | None:
        if self.problem:
            return None
        started = time.monotonic()
        try:
            match = self._compiled.search(line, concurrent=len(line) > 20, timeout=max(self._seconds, 0))
        except TimeoutError:
            match, self._seconds = None, 0
        self._seconds -= time.monotonic() - started
        if self._seconds <= 0:
            self.is_slow = True
            self.problem = (
                f"As a pattern it took over {PATTERN_SECONDS:g} s, so not every line was tried. "
                "Avoid nested repetition, or give a handle."
            )
        return match.start() if match else None


async def _search(sources: Iterable[Source], query: str, pattern: _Pattern | None, most: int) -> list[str]:

    found: list[str] = []
    excerpts: set[str] = set()
    for source in sources:
        rest = recall.numbered(source.lines)
        while batch := list(islice(rest, _LINES_BETWEEN_PAUSES)):
            await anyio.lowlevel.checkpoint()
            hits: Iterable[recall.Numbered] = recall.hits(batch, query, pattern.find if pattern else None)
            if pattern:  # One line can take seconds, which the screen must not wait for.
                hits = await anyio.to_thread.run_sync(list[recall.Numbered], hits, abandon_on_cancel=True)
            for number, excerpt in hits:
                if not (source.repeats and excerpts & {excerpt, excerpt.partition("\t")[2]}):
                    found.append(f"{source.handle}{source.about} line {number}: {excerpt}")
                    excerpts.add(excerpt)
                if len(found) == most:
                    return found
    return found


def _lines(journal: Journal, name: str) -> Iterable[str]:

    if (chunks := journal.artifact(name)) is not None:
        return _decoded(chunks)
    # What a compaction keeps may be shortened, so it serves only for the notes that it wrote itself.
    kept = (each for made in journal.entries if isinstance(made, Compaction) for each in made.kept)
    entry = next((each for each in chain(journal.entries, kept) if handle(each) == name), None)
    if entry is None:
        raise ToolError(f"Nothing is stored under {name}. Search with a query, or run the call again.")
    return _text(entry).split("\n")


def _text(entry: Entry) -> str:

    if isinstance(entry, Compaction):
        return entry.summary if entry.summarised else ""
    return text_of(entry)


def _everything(journal: Journal) -> Iterator[Source]:
    """The latest first, without earlier searches, which would match themselves."""

    searched: set[str] = set()  # Every long read of a job names the same artifact.
    for entry in reversed(standing(journal.entries)):
        if isinstance(entry, ToolResult) and entry.name == Recall.name:
            continue
        about = " (summary)" if isinstance(entry, Compaction) else f" ({label(entry).partition(': ')[0]})"
        stored = entry.facts.artifacts if isinstance(entry, ToolResult) else ()
        for name in (each for each in stored if each not in searched):
            searched.add(name)
            yield Source(name, _decoded(journal.artifact(name) or ()), about)
        lines = ("" if line.startswith(f"{Recall.name} {{") else line for line in _text(entry).split("\n"))
        yield Source(handle(entry), lines, about, repeats=bool(stored))


def _decoded(chunks: Iterable[bytes]) -> Iterator[str]:
    rest: list[str] = []
    for text in codecs.iterdecode(chunks, "utf-8", "replace"):
        *whole, last = text.replace("\0", "␀").split("\n")
        for line in whole:
            yield "".join([*rest, line])
            rest = []
        rest.append(last)
    if any(rest):
        yield "".join(rest)
