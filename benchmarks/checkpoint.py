"""A checkpoint of 50,000 files, and what checkpoints add to a session's first request and to its steps.

    .venv/bin/python -m benchmarks.checkpoint [FILES]

Git tracks the files. Beside them lie an ignored `node_modules` and an ignored data folder of 2 GB.
The model is the fake one, in this process, and answers at once: the worst case for a checkpoint's head start.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from statistics import median

import anyio

from benchmarks.support import TimedProvider, scratch_environ
from bosal.config.settings import UndoSettings
from bosal.core.entries import Reply, ToolResult
from bosal.session.interface import Prompt
from bosal.session.loading import load_setup
from bosal.session.running import open_session
from bosal.testing.script import Say, call
from bosal.testing.server import serve
from bosal.undo.checkpoints import Checkpoints
from bosal.undo.scope import Scope
from bosal.workspace.paths import Workspace

FILES = int(sys.argv[1]) if sys.argv[1:] else 50_000
PER_FOLDER, RUNS, STEPS = 25, 7, 60
PACKAGES, DATA_FILES, DATA_BYTES = 1_000, 20_000, 2 << 30
TARGET_MS = 300


def source(root: Path, number: int) -> Path:
    return root / f"package{number // 1000}" / f"module{number // PER_FOLDER}" / f"file{number}.py"


def make_tree(root: Path) -> None:
    for number in range(FILES):
        if number % PER_FOLDER == 0:
            source(root, number).parent.mkdir(parents=True)
        source(root, number).write_text(f"value = {number}\n" * 80)
    (root / ".gitignore").write_text("*.pyc\n__pycache__/\n/build\n/data\nnode_modules/\n")
    for number in range(PACKAGES):
        (package := root / "node_modules" / f"package{number}").mkdir(parents=True)
        for file in range(PER_FOLDER):
            (package / f"file{file}.js").write_text("module.exports = 1\n")
    (root / "data").mkdir()
    for number in range(DATA_FILES):  # Sparse, so that the benchmark needs no 2 GB of disk.
        with open(root / "data" / f"sample{number}.bin", "wb") as file:
            file.truncate(DATA_BYTES // DATA_FILES)
    for words in (["init", "--quiet"], ["add", "--intent-to-add", "."]):  # An index, and no objects to count as files.
        subprocess.run(["git", *words], cwd=root, check=True)


def checkpoint(checkpoints: Checkpoints, root: Path, run: int) -> float:
    """With three files changed, each to content of the same size."""
    for number in (0, FILES // 2, FILES - 1):
        source(root, number).write_text(f"value = {run:4}\n")
    started = time.perf_counter()
    checkpoints.begin(str(run))
    return (time.perf_counter() - started) * 1e3


def measure(root: Path, home: Path) -> float:
    def opened() -> Checkpoints:
        limits = UndoSettings()
        scope = Scope(Workspace(root), (home,), limits.max_file_mb << 20, limits.max_total_mb << 20)
        return Checkpoints(home / "checkpoints", scope)

    checkpoints = opened()
    with closing(checkpoints.store):
        first = checkpoint(checkpoints, root, 0)
        warm = [checkpoint(checkpoints, root, run) for run in range(1, RUNS + 1)]
        print(f"First checkpoint of {FILES:,} files: {first:,.0f} ms, {checkpoints.storage().used / 1e6:.1f} MB stored")
    cold = []
    for run in range(RUNS + 1, 2 * RUNS + 1):
        checkpoints = opened()
        with closing(checkpoints.store):
            cold.append(checkpoint(checkpoints, root, run))
    for label, times in (("in one session", warm), ("as a session's first", cold)):
        print(f"Three changed, {label}: median {median(times):.0f} ms, least {min(times):.0f}, most {max(times):.0f}")
    return max(median(warm), median(cold))


async def session(root: Path, home: Path, *, enabled: bool) -> tuple[float, float]:
    """Milliseconds from the prompt to its request's arrival, and per step that writes a file."""
    fake = TimedProvider()
    fake.play(*(Say(calls=[call("write", path="out.txt", content=f"{os.urandom(4).hex()}\n")]) for _ in range(STEPS)))
    fake.play(Say("Done."))
    (root / "out.txt").unlink(missing_ok=True)
    with serve(fake.answer) as url:
        environ = scratch_environ(home, url)
        async with open_session(load_setup({"undo": (("undo", "enabled"), enabled)}, root, environ)) as opened:
            await opened.use_model()
            started = time.perf_counter()
            await opened.send(Prompt("go"))
    assert [each.status for each in opened.log() if isinstance(each, ToolResult)] == ["ok"] * STEPS
    replies = [each.at for each in opened.log() if isinstance(each, Reply)]
    step = median(later - earlier for earlier, later in pairwise(replies[1:]))
    return (fake.arrivals[0] - started) * 1e3, step * 1e3


async def sessions(root: Path, home: Path) -> None:
    times: dict[bool, list[tuple[float, float]]] = {False: [], True: []}
    for enabled in (False, True) * 5:
        times[enabled].append(await session(root, home, enabled=enabled))
    for enabled, runs in times.items():
        request, step = map(median, zip(*runs, strict=True))
        print(f"Undo {'on' if enabled else 'off'}: first request after {request:.1f} ms, {step:.1f} ms a write step")


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        root, home, user = (Path(scratch, name).resolve() for name in ("project", "home", "user"))
        os.environ["HOME"] = str(user)
        make_tree(root)
        slowest = measure(root, home)
        anyio.run(sessions, root, home)
    return int(slowest >= TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())
