"""What must run inside the revision that is measured: filling its store, and timing what has no command of its own."""

import sys
from contextlib import closing
from pathlib import Path

from benchmarks import long_session, sessions
from benchmarks.support import milliseconds
from bosal.config.paths import Home
from bosal.context.window import Window
from bosal.core.entries import Reply, ToolResult, UserMessage
from bosal.core.messages import Text, ToolCall
from bosal.store.open import open_store

STEPS, SESSIONS, RUNS = 1_000, 2_000, 7


def conversation(home: Path) -> float:
    long_session.fill(home, Path.cwd())
    return 0


def history(home: Path) -> float:
    with closing(open_store(Home.at(home), "")) as store:
        sessions.fill(store, SESSIONS)
    return 0


def search(home: Path) -> float:
    queries = (sessions.WORDS[-1], "the", " ".join(sessions.WORDS[1:4]))
    with closing(open_store(Home.at(home), "")) as store:
        if not store.search("the"):
            sys.exit("The search found nothing.")
        return milliseconds(lambda: [store.search(query) for query in queries], RUNS)


def projection(home: Path) -> float:
    log: list[UserMessage | Reply | ToolResult] = [UserMessage("Read everything.")]
    for step in range(STEPS):
        log.append(Reply("custom/fake", (Text(sessions.prose(20)), ToolCall(f"call_{step}", "read", "{}"))))
        log.append(ToolResult(f"call_{step}", "read", "ok", sessions.prose(100)))
    return milliseconds(lambda: Window(log, 1_000_000).request(), RUNS)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (conversation, history, search, projection)}
    print(jobs[sys.argv[1]](Path(sys.argv[2])))
