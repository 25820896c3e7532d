"""A repository of 500,000 files. They are empty but for one in each folder, to spare the disk."""

import subprocess
import time
from functools import partial
from pathlib import Path

from benchmarks.scale.trial import Case, Trial, expect
from bosal.testing.script import Say, call

_PER_FOLDER = 50


def _path(number: int) -> str:
    return f"package{number // 5000}/part{number // _PER_FOLDER}/module{number}.py"


def _make(files: int, root: Path) -> None:
    subprocess.run(["git", "init", "-q", root], check=True)
    (root / ".gitignore").write_text("*.pyc\nbuild/\n")
    for number in range(files):
        path = root / _path(number)
        if number % _PER_FOLDER:
            path.touch()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"mark = {number};\n")


def _enter(trial: Trial, files: int) -> int:
    """Gives the number of the last file with text."""
    trial.project = trial.shared(f"repository-{files}", partial(_make, files))
    return files - _PER_FOLDER


def start(trial: Trial, files: int) -> str:
    _enter(trial, files)
    trial.run()
    return "Answered"


def find(trial: Trial, files: int) -> str:
    last = _enter(trial, files)
    expect(_path(last), trial.call(call("find", pattern=f"module{last}.*")))
    return "Found"


def grep(trial: Trial, files: int) -> str:
    last = _enter(trial, files)
    expect(_path(last), trial.call(call("grep", pattern=f"mark = {last};")))
    return "Found"


def complete(trial: Trial, files: int) -> str:
    last = _enter(trial, files)
    with trial.app() as app:
        app.type(f"@module{last}".encode())
        app.drawn(_path(last).encode(), time.perf_counter())
        app.type(b"z")
        key = app.drawn(f"{last}z".encode(), time.perf_counter())
    return f"Offered; a key that matches nothing takes {key:.0f} ms"


def edit(trial: Trial, files: int) -> str:
    path = _path(last := _enter(trial, files))
    steps = call("read", path=path), call("edit", path=path, old_string="mark", new_string="done")
    try:
        trial.run(*(Say(calls=[step]) for step in steps))
        expect("done", (trial.project / path).read_text())
        trial.bosal("undo", "--yes")
        expect("mark", (trial.project / path).read_text())
    finally:
        (trial.project / path).write_text(f"mark = {last};\n")
    return "Edited beyond the checkpoint's reach, and undone"


CASES = {f"repository-{play.__name__}": Case(500_000, "files", play) for play in (start, find, grep, complete, edit)}
