"""Deleting a session, with every copy of its text that lies outside the store."""

import mmap
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import closing
from glob import escape
from pathlib import Path

from bosal.config.paths import Home
from bosal.core.entries import Entry, ToolResult, UserMessage, is_user_command, mark
from bosal.core.errors import BosalError
from bosal.store import prompt_history
from bosal.store.history import History
from bosal.store.protocols import Store
from bosal.store.rescue import RESCUE_PREFIX
from bosal.store.sql.families import decoded
from bosal.undo import store as checkpoints


def delete_session(home: Home, store: Store, session: str, head: int | None = None) -> None:
    """`head` is as for `Store.delete`."""
    (history,) = next(store.families(session)).histories
    store.delete(session, head)
    delete_copies(home, store, history)


def delete_copies(home: Home, store: Store, history: History) -> None:
    """Of a session that has left the store. One that cannot be deleted does not save the others."""
    entries = [entry for row in history.rows if (entry := decoded(row.body))]
    prompts = set(_typed(entries))
    problems = []
    try:
        prompts |= prompt_history.erase(home.history_file, history.id, prompts)
    except OSError as error:
        problems.append(f"{home.history_file} ({error.strerror})")
    for path in _copies(home, history, prompts):
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            problems.append(f"{path} ({error.strerror})")
    try:
        _forget_checkpoints(home.data / "checkpoints", store, entries)
    except checkpoints.CheckpointError as error:
        problems.append(f"its checkpoints ({error})")
    if problems:
        raise BosalError(f"Session {history.id} was deleted, but its text is still in {', '.join(problems)}.")


def damaged_stores(home: Home, session: str) -> list[Path]:
    """Those that a salvage set aside with this session in them. No one session can be cut out of such a file."""
    files = home.data.glob(f"{escape(home.sessions_file.name)}.damaged-*")
    return sorted(path for path in files if _holds(path, session.encode()))


def _forget_checkpoints(folder: Path, store: Store, entries: list[Entry]) -> None:
    """A fork still needs those that it shares. Only a session that overlaps in time can be one."""
    times = {mark(entry): entry.at for entry in entries if mark(entry)}
    if not (times and folder.is_dir()):
        return
    marks, first, last = set(times), min(times.values()), max(times.values())
    for other in store.sessions():
        if other.created <= last and first <= other.updated:
            marks -= set(map(mark, store.read(other.id).entries))
    with closing(checkpoints.Store(folder)) as kept:
        kept.forget(marks)


def _typed(entries: list[Entry]) -> Iterator[str]:
    for entry in entries:
        if isinstance(entry, UserMessage):
            yield entry.text
        elif isinstance(entry, ToolResult) and is_user_command(entry.call_id, entry.name):
            yield f"!{entry.arguments.get('command')}"


def _copies(home: Home, history: History, prompts: set[str]) -> Iterator[Path]:
    yield home.transcripts_folder / f"{history.id}.jsonl"
    # A fork's output is filed under the session that it came from, and a stored handle names the file.
    handles = {artifact.handle for artifact in history.artifacts}
    for path in home.output_folder.glob("*.log"):
        session, _, name = path.stem.rpartition("-")
        if session == history.id or f"a{name}" in handles:
            yield path
    pasted = re.findall(rf"{re.escape(str(home.images_folder))}/(\w+\.png)", "\n".join(prompts))
    yield from (home.images_folder / name for name in pasted)
    yield from _rescue_files(home, history)
    yield from damaged_stores(home, history.id)


def _rescue_files(home: Home, history: History) -> Iterator[Path]:
    """An import may give a file's session another id, so one also counts if this session has its last entry."""
    rows = {row.id for row in history.rows}
    for folder in (home.data, Path(tempfile.gettempdir())):
        for path in folder.glob(f"{RESCUE_PREFIX}*.jsonl"):
            if os.access(path, os.R_OK) and path.is_file():  # The temporary folder has other users' too.
                ids = re.findall(rb'(?m)^\{"type":"entry",[^{]*?"id":"([\w-]+)"', path.read_bytes())
                if path.stem.rpartition("-")[0] == RESCUE_PREFIX + history.id or (ids and ids[-1].decode() in rows):
                    yield path


def _holds(path: Path, text: bytes) -> bool:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(text) >= 0
    except (OSError, ValueError):  # An empty file cannot be mapped.
        return False
