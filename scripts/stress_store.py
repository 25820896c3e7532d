"""Kill writers at random moments, and check that the store holds every entry that it acknowledged.

    .venv/bin/python scripts/stress_store.py
    scripts/postgres.sh .venv/bin/python scripts/stress_store.py --postgres

Each writer alternates between a session of its own and one that all of them fight over.
"""

import argparse
import multiprocessing
import os
import random
import select
import sqlite3
import sys
import tempfile
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

from bosal.config.paths import Home
from bosal.core.entries import UserMessage
from bosal.store.open import open_store
from bosal.store.protocols import Conflict

SHARED = "shared"
PATIENCE = 60


def payload(name: str) -> str:
    """Some span several pages."""
    return f"{name} {'x ' * random.Random(name).choice([1, 100, 10_000])}"


def write(home: Home, setting: str, own: str, acknowledgements: int) -> None:
    store, tip = open_store(home, setting), ""

    def acknowledge(*words: object) -> None:
        os.write(acknowledgements, f"{' '.join(map(str, words))}\n".encode())

    for step in count():
        name = f"{own}-{step}"
        if step % 4 == 0:
            store.artifacts.put(own, name, [payload(name).encode()])
            acknowledge("artifact", own, 0, name)
        tip = store.append(own, "/stress", UserMessage(payload(name)), step, tip)
        acknowledge("entry", own, step + 1, name)
        seen = store.read(SHARED)
        with suppress(Conflict):
            store.append(SHARED, "/stress", UserMessage(f"{name} "), seen.head, seen.tip)
            acknowledge("entry", SHARED, seen.head + 1, name)


def stress(home: Home, setting: str, writers: int, kills: int, seed: int) -> tuple[list[list[str]], list[str]]:
    """Returns what was acknowledged, and the writers that failed by themselves."""
    chance, names, heard, failed = random.Random(seed), count(), bytearray(), []
    reader, writer = os.pipe()

    def start() -> multiprocessing.process.BaseProcess:
        own = f"w{next(names)}"
        process = multiprocessing.get_context("fork").Process(None, write, own, (home, setting, own, writer))
        process.start()
        return process

    def kill(process: multiprocessing.process.BaseProcess) -> None:
        process.kill()
        process.join()
        if process.exitcode != -9:
            failed.append(f"writer {process.name} failed")

    running = [start() for _ in range(writers)]
    try:
        for _ in range(kills):
            wanted = heard.count(b"\n") + chance.randrange(30)
            while heard.count(b"\n") < wanted:
                if not select.select([reader], [], [], PATIENCE)[0]:
                    sys.exit("No writer is getting anywhere.")
                heard += os.read(reader, 1 << 16)
            select.select([], [], [], chance.random() / 200)  # Or each kill would come just after a commit.
            kill(running.pop(chance.randrange(writers)))
            running.append(start())
    finally:
        for process in running:
            kill(process)
        os.close(writer)
    with open(reader, "rb") as rest:
        return [line.split() for line in (heard + rest.read()).decode().splitlines()], failed


def losses(home: Home, setting: str, acknowledged: list[list[str]]) -> list[str]:
    with closing(open_store(home, setting)) as store:
        logs = {each.id: store.read(each.id) for each in store.sessions()}
        lost = [f"session {id} has a hole" for id, log in logs.items() if len(log.entries) != log.head]
        for kind, session, number, name in acknowledged:
            if kind == "artifact":
                found = b"".join(store.artifacts.get(session, name) or ()).decode()
            else:
                entries = logs[session].entries[int(number) - 1 : int(number)] if session in logs else []
                found = "".join(entry.text for entry in entries)
            if found != (f"{name} " if session == SHARED else payload(name)):
                lost.append(f"{kind} {name} of {session} is lost")
    if not setting:
        with closing(sqlite3.connect(home.sessions_file)) as db:
            lost += [problem for (problem,) in db.execute("PRAGMA integrity_check") if problem != "ok"]
    return lost


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--postgres", action="store_true", help="use the empty database in TEST_POSTGRES_URL")
    parser.add_argument("--writers", type=int, default=16)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    setting = os.environ.get("TEST_POSTGRES_URL", "") if options.postgres else ""
    if options.postgres:
        if not setting:
            parser.error("run it under scripts/postgres.sh")
        import bosal.store.postgres  # noqa: F401  Once, or most writers would die while importing it.
    with tempfile.TemporaryDirectory() as folder:
        home = Home.at(Path(folder))
        acknowledged, problems = stress(home, setting, options.writers, options.kills, options.seed)
        problems += losses(home, setting, acknowledged)
    contested = sum(session == SHARED for _, session, _, _ in acknowledged)
    print(*problems, sep="\n", end="\n" * bool(problems))
    print(
        f"{options.kills} kills, {options.writers} writers, {len(acknowledged)} acknowledged writes"
        f" ({contested} to the shared session), {len(problems)} problems"
    )
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
