"""Search, whose index has a passage of distinct words for each entry, and one, numbered 0, for a given title.

Text is split here and not by the database, so every back end finds the same things. A word is only ever letters
and digits, so nothing that a user types can act as query syntax.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from bosal.core.entries import Entry, Reply, ToolResult, UserMessage
from bosal.core.text import clip, one_line
from bosal.store.sql.database import Database

_FIRST_PAGE = 200
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
"""Thai, Japanese and Chinese have no spaces between words, so each character counts as one."""
_WORD = rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]{{1,40}}"
_ASCII_WORD = "[a-z0-9]{1,40}"
"""The same words in most texts, and far quicker to compile and to run."""
_ACCENTS = "[\u0300-\u036f]"
_MOST_OF_A_TOOL = 2_000
_MOST_OF_A_MESSAGE = 100_000


def index(db: Database, session: str, texts: Iterable[tuple[int, str]]) -> None:
    if passages := [(session, number, found) for number, text in texts if (found := " ".join(words(text)))]:
        db.run_many("INSERT INTO passages (session, number, words) VALUES (?, ?, ?)", passages)


def latest_matches(db: Database, wanted: Sequence[str], project: str | None, limit: int) -> dict[str, int]:
    """The number of the latest matching passage, by session.

    A common word is in most passages, so they are read from the end in growing pages, and only as far as needed.
    """
    query, value = db.matching(wanted)
    values = [value]
    if project is not None:
        # Adding 0 stops the planner from running the text query once for each of the project's passages.
        mine = "SELECT p.id FROM sessions s JOIN passages p ON p.session = s.id WHERE s.project = ?"
        query, values = f"SELECT id FROM ({query}) AS found WHERE id + 0 IN ({mine})", [value, project]
    page = f"SELECT id FROM ({query}) AS hits WHERE id < ? ORDER BY id DESC LIMIT ?"
    statement = f"SELECT id, session, number FROM passages WHERE id IN ({page}) ORDER BY id DESC"
    found: dict[str, int] = {}
    before, size = 2**62, _FIRST_PAGE
    while True:
        rows = list(db.run(statement, *values, before, size))
        for _, session, number in rows:
            if len(found) < limit:
                found.setdefault(session, number)
        if len(found) >= limit or len(rows) < size:
            return found
        before, size = rows[-1][0], size * 8


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", re.sub(_ACCENTS, "", unicodedata.normalize("NFKD", text).casefold()))


def words(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(_ASCII_WORD if text.isascii() else _WORD, _folded(text))))


def searchable(entry: Entry) -> str:
    """Only the ends of a tool's input and output, since indexing is part of every append."""
    if isinstance(entry, UserMessage | Reply):
        return clip(entry.text, _MOST_OF_A_MESSAGE)
    if isinstance(entry, ToolResult):
        given = " ".join(each for each in entry.arguments.values() if isinstance(each, str))
        return f"{clip(given, _MOST_OF_A_TOOL)}\n{clip(entry.text, _MOST_OF_A_TOOL)}"
    return ""


def matches(wanted: Sequence[str], text: str) -> int:
    """How many of the words start a word of the text."""
    present = words(text)
    return sum(any(each.startswith(word) for each in present) for word in wanted)


def excerpt(wanted: Sequence[str], text: str, limit: int = 100) -> str:
    """The text from shortly before its first match."""
    pieces = text.split()
    at = next((at for at, piece in enumerate(pieces) if matches(wanted, piece)), 0)
    start = at
    while start and len(" ".join(pieces[start - 1 : at])) <= limit // 3:
        start -= 1
    return one_line(("…" if start else "") + " ".join(pieces[start : at + limit]), limit)
