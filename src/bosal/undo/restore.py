"""Carrying out a plan. All that it overwrites is stored first, and each path changes in one step."""

import errno
import os
import time
from collections.abc import Callable, Sequence

from msgspec import structs

from bosal.undo import clock, disk, repositories
from bosal.undo.plan import Item, Outcome
from bosal.undo.records import Change, Checkpoint, Step, is_folder, same
from bosal.undo.store import CheckpointError, Store

MEANWHILE = "it changed while you were deciding"
_IN_THE_WAY = "a link or a file has taken the place of its folder"


def restore(store: Store, mark: str, items: Sequence[Item], most: int) -> Outcome:
    """Stores the checkpoint `mark`, which takes this back in turn."""
    outcome, started = Outcome(), clock.file_time()
    ready = []
    for item in items:
        if same(repositories.look(item.path, item.repository, most, store.put_parts), item.current):
            ready.append(item)
        else:
            outcome.failed[item.path] = MEANWHILE
    # An attempt that was killed half-way has left the same mark, and what it overwrote is only there.
    earlier = store.checkpoint(mark) or Checkpoint(b"")
    changes = {item.path: Change(item.current, item.target, repository=item.repository) for item in ready}
    for path, change in (earlier.changes or {}).items():
        if path not in changes or changes[path].before is None:
            changes[path] = change
    store.save(mark, structs.replace(earlier, changes=changes))
    store.sync()

    def attempt(action: Callable[[Item], None], chosen: Sequence[Item]) -> None:
        for item in (each for each in chosen if each.path not in outcome.failed):
            try:
                action(item)
            except OSError as error:
                if error.errno == errno.ENOTEMPTY and item.target is None:
                    outcome.occupied.append(item.path)
                else:
                    blocked = error.errno in (errno.ENOTDIR, errno.ELOOP)
                    outcome.failed[item.path] = _IN_THE_WAY if blocked else os.strerror(error.errno or 0)
            except CheckpointError as error:
                outcome.failed[item.path] = str(error).rstrip(".")

    def put(item: Item) -> None:
        if item.target and not (is_folder(item.target) and is_folder(item.current)):
            repositories.make_way(item.path, item.repository)
            disk.put(item.path, item.target, store.get_parts(item.target.content))

    attempt(_clear, ready[::-1])
    attempt(put, ready)
    attempt(_set_mode, ready[::-1])
    left = {*outcome.failed, *outcome.occupied}
    outcome.restored = [item.path for item in ready if item.path not in left]
    store.save_restored(mark, Step(b"/", started, time.time_ns()), outcome.restored)
    return outcome


def _clear(item: Item) -> None:
    """Remove what the target cannot simply replace."""
    if item.current and (item.target is None or is_folder(item.current) != is_folder(item.target)):
        repositories.remove(item.path, item.repository, item.current)


def _set_mode(item: Item) -> None:
    if item.target and is_folder(item.target):
        disk.set_folder_mode(item.path, item.target.mode)
