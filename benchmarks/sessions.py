"""Listing and searching 10,000 sessions, and the cost of an append among them.

    .venv/bin/python -m benchmarks.sessions
    scripts/postgres.sh .venv/bin/python -m benchmarks.sessions --postgres

Times are those of the store, without Python's start. Fails if a listing or a search takes 100 ms.
"""

import os
import random
import sys
import tempfile
from contextlib import closing
from itertools import accumulate, count
from pathlib import Path

from benchmarks.support import milliseconds
from bosal.config.paths import Home
from bosal.core.entries import Reply, ToolResult, TurnEnd, UserMessage
from bosal.core.messages import Text
from bosal.core.text import json_text
from bosal.store.history import Family, History, Row, new_id
from bosal.store.open import open_store
from bosal.store.protocols import Store

SESSIONS, TURNS, PROJECTS, RUNS, LIMIT_MS = 10_000, 2, 20, 7, 100
chance = random.Random(1)
# As in real text, the nth word is n times rarer than the first.
WORDS = ["the", *("".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=7)) for _ in range(20_000))]
WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def prose(length: int) -> str:
    return " ".join(chance.choices(WORDS, cum_weights=WEIGHTS, k=length))


def turn() -> list[object]:
    result = ToolResult("call_1", "shell", "ok", prose(60), {"command": prose(4)})
    return [UserMessage(prose(15)), result, Reply("custom/none", (Text(prose(40)),)), TurnEnd("done")]


def fill(store: Store, sessions: int = SESSIONS) -> None:
    for number in range(sessions):
        id, project = new_id(), f"/project/{number % PROJECTS}"
        bodies = [json_text(entry).encode() for _ in range(TURNS) for entry in turn()]
        rows = tuple(Row(at + 1, new_id(), "" if at else project, body) for at, body in enumerate(bodies))
        store.absorb(Family(id, (History(id, rows),)), {})


def main() -> int:
    setting = os.environ["TEST_POSTGRES_URL"] if "--postgres" in sys.argv else ""
    with tempfile.TemporaryDirectory() as folder, closing(open_store(home := Home.at(Path(folder)), setting)) as store:
        fill(store)
        bounded = {
            "list all": store.sessions,
            "list a project": lambda: store.sessions("/project/3"),
            "search, a rare word": lambda: store.search(WORDS[-1]),
            "search, a word in nearly every entry": lambda: store.search("the"),
            "search, the same in a project": lambda: store.search("the", "/project/3"),
            "search, three common words": lambda: store.search(" ".join(WORDS[1:4])),
            "search, no match": lambda: store.search("the 404"),
        }
        times = {name: milliseconds(action, RUNS) for name, action in bounded.items()}
        slowest, heads, result = max(times.values()), count(), turn()[1]
        times["open"] = milliseconds(lambda: open_store(home, setting).close(), RUNS)
        times["append a tool result"] = milliseconds(lambda: store.append("new", "/p", result, next(heads)), 1000)
        times["delete a session"] = milliseconds(lambda: store.delete(store.find("/project/3").id), 3)
        print(f"{SESSIONS:,} sessions of {TURNS * 4} entries, {store.usage().disk_bytes / 1e6:.0f} MB")
    for name, taken in times.items():
        print(f"{name:40}{taken:8.2f} ms")
    return slowest >= LIMIT_MS


if __name__ == "__main__":
    sys.exit(main())
