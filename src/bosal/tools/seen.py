"""What one model knows of the files' content, so that no tool replaces lines that it has not seen."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice
from pathlib import Path

from bosal.context.window import Window
from bosal.core.encoding import decode
from bosal.core.entries import Entry, Note, ToolResult
from bosal.core.errors import ToolError
from bosal.core.facts import Facts
from bosal.core.messages import USER_CALL
from bosal.core.text import LINE, clean
from bosal.secrets.values import Secrets
from bosal.tools.read import MAX_LINE_CHARS, Read, row
from bosal.workspace import files

_IN_PART = "in part"
"""Stands for the digest of a file that the model changed when it had read only some of it."""
_MOST_NAMED = 5


class Seen:
    """It derives from the results in the log. `window` gives None where no model is listening."""

    def __init__(
        self, secrets: Secrets, window: Callable[[], Window | None], encoding_of: Callable[[Path], str]
    ) -> None:
        self._encoding_of = encoding_of
        self._secrets = secrets
        self._window = window
        self.digests: dict[str, str] = {}
        """By real path, of the version that the model last read, even in part, or wrote."""
        self._pages: dict[str, set[range]] = {}
        """The line numbers that were read of that version. No entry if the model knows it from writing it."""

    def recount(self, entries: Iterable[Entry]) -> None:
        self.digests.clear()
        self._pages.clear()
        for entry in entries:
            if isinstance(entry, ToolResult):
                self.note(entry)

    def note(self, result: ToolResult) -> None:
        page = range(result.facts.first, result.facts.first + result.facts.rows)
        for path, digest in result.seen.items():
            if result.name != Read.name:
                self._pages.pop(path, None)
            elif self.digests.get(path) != digest:
                self._pages[path] = {page}
            elif path in self._pages:
                self._pages[path].add(page)
            self.digests[path] = digest

    def after_change(self, source: Path, before: bytes | None, target: Path, after: bytes) -> dict[str, str]:
        """A result's `seen`. A change to some lines does not make the others known."""
        known = self.digests.get(clean(str(source)))
        if before and known not in (files.digest(before), _IN_PART):
            return {}
        in_part = before and (known == _IN_PART or any(self._unseen(source, before, self._window())))
        return {str(target): _IN_PART if in_part else files.digest(after)}

    def require_whole(self, path: Path, data: bytes, shown: str) -> None:
        """Raises ToolError unless the model has seen all of `data`, which the file holds."""
        known = self.digests.get(clean(str(path)))
        facts = Facts()
        if known == _IN_PART:
            problem = "you have read only a part of it"
        elif known == files.AS_TEXT:
            raise ToolError(
                f"Nothing was written: read shows only the text in {shown}, and the rest of the file would be lost. "
                "Use edit or a patch's hunks to change a part. To replace it all, delete it in the shell first."
            )
        elif known != files.digest(data):
            raise files.unknown(shown, was_read=bool(known))
        elif unread := _named(self._unseen(path, data, None)):
            problem = f"you have not read these lines to their end: {unread}"
        elif lost := _named(self._unseen(path, data, self._window())):
            problem, facts = f"these lines were left out of your window: {lost}", Facts(failure="out_of_window")
        else:
            return
        raise ToolError(
            f"Nothing was written: all of {shown} would be lost, and {problem}. Use edit or a patch's hunks to change "
            "a part. To replace it all, read the rest first, or delete it in the shell.",
            facts,
        )

    def _unseen(self, path: Path, data: bytes, window: Window | None) -> Iterator[int]:
        pages = self._pages.get(clean(str(path)))
        if pages is None or (text := decode(data, self._encoding_of(path))) is None:
            return
        read, held = set[int]().union(*pages), _held_rows(window) if window else None
        for number, match in enumerate(LINE.finditer(self._secrets.mask(text)), 1):
            line = match[0].removesuffix("\r\n").removesuffix("\n")
            if number not in read or len(line) > MAX_LINE_CHARS or (held is not None and row(number, line) not in held):
                yield number


def _held_rows(window: Window) -> set[str]:
    """The log has each page whole, but the model may have got its ends only, or lost it in a compaction."""
    return {each for entry in window.entries for each in _page_in(entry).split("\n")}


def _page_in(entry: Entry) -> str:
    if isinstance(entry, ToolResult):  # Of the user's own call, the model gets only the note.
        return entry.text if entry.name == Read.name and not entry.call_id.startswith(USER_CALL) else ""
    return entry.text if isinstance(entry, Note) else ""


def _named(numbers: Iterator[int]) -> str:
    spans = []
    for _, run in islice(groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]), _MOST_NAMED + 1):
        first = next(run)[1]
        last = max((number for _, number in run), default=first)
        spans.append(f"{first}-{last}" if last > first else str(first))
    return ", ".join(spans[:_MOST_NAMED]) + " and more" * (len(spans) > _MOST_NAMED)
