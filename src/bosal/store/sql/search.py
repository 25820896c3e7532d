"""The search index: a passage of distinct words for each entry, and one, numbered 0, for a given title."""

from collections.abc import Iterable, Sequence

from bosal.store.sql.database import Database
from bosal.store.words import words

_FIRST_PAGE = 200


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
