"""One run of the real command, in a scratch home, against the fake provider."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.support import scratch_environ
from benchmarks.terminal import App, opened
from bosal.core.messages import Json
from bosal.testing.fake import FakeProvider
from bosal.testing.script import Call, Raw, Say, Step
from bosal.testing.wires.base import event

CAP_SECONDS, CAP_MIB = 120, 2048
FINISHED = "all-finished"


class Used(NamedTuple):
    """By bosal and the programs that it ran."""

    wall: float
    cpu: float
    mebibytes: float


class Trial:
    def __init__(self, folder: Path, inputs: Path, fake: FakeProvider, url: str) -> None:
        self.home = folder / "home"
        self.project = folder / "project"
        self.project.mkdir()
        self.fake = fake
        self.environ = scratch_environ(self.home, url) | {"BOSAL_CONTEXT_WINDOW": "200000"}
        self._inputs = inputs
        self._report = folder / "used"

    @property
    def used(self) -> Used:
        """By all the commands so far."""
        walls, cpus, peaks = zip(
            *(map(float, line.split()) for line in self._report.read_text().splitlines()), strict=True
        )
        return Used(sum(walls), sum(cpus), max(peaks))

    def shared(self, name: str, make: Callable[[Path], object]) -> Path:
        """A folder that is too slow to make for each case."""
        folder, made = self._inputs / name, self._inputs / f"{name}.made"
        if not made.exists():
            folder.mkdir(parents=True, exist_ok=True)
            make(folder)
            made.touch()
        return folder

    def _argv(self, *arguments: str) -> list[str]:
        capped = [str(Path(__file__).with_name("capped.py")), str(self._report), str(CAP_SECONDS), str(CAP_MIB)]
        return [sys.executable, "-IS", *capped, sys.executable, "-m", "bosal", *arguments]

    def bosal(self, *arguments: str, status: int = 0) -> str:
        """What it printed on both streams."""
        done = subprocess.run(
            self._argv(*arguments), cwd=self.project, env=self.environ, input=b"", capture_output=True, check=False
        )
        errors = done.stderr.decode()
        require(done.returncode == status and "Traceback" not in errors, f"Status {done.returncode}: {errors[-300:]}")
        return done.stdout.decode() + errors

    def run(self, *script: Step, prompt: str = "Go", flags: Iterable[str] = ()) -> str:
        """A headless task that ends well. Gives the last message that the model was sent."""
        self.fake.play(*script, Say(FINISHED))
        expect(FINISHED, self.bosal("run", "--mode", "full", *flags, prompt))
        return str(self.fake.requests[-1]["messages"][-1]["content"])

    def call(self, call: Call) -> str:
        return self.run(streamed([{"tool_calls": [opening(call)]}]))

    @contextmanager
    def app(self, *arguments: str, ready: bytes = b"fake", mode: str = "full") -> Iterator[App]:
        with opened(self._argv("--mode", mode, *arguments), self.project, self.environ) as app:
            app.patience = CAP_SECONDS
            try:
                app.drawn(ready, app.launched)
                yield app
            finally:
                app.process.terminate()
                while app.process.poll() is None:
                    app.settle(0.02)


class Case(NamedTuple):
    size: int
    unit: str
    play: Callable[[Trial, int], str]
    """Takes the size, checks that the work was done and says how it ended. Raises RuntimeError."""
    grows: bool = True
    """False if a tenth of it is already past the limit, so that two sizes would do the same work."""


def require(holds: object, problem: str) -> None:
    if not holds:
        raise RuntimeError(problem)


def expect(wanted: str, text: str) -> None:
    require(wanted in text, f"No {wanted!r} in {text[-300:]!r}")


def chunk(delta: Json, finish: str | None = None) -> bytes:
    return event({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})


def streamed(deltas: Iterable[Json]) -> Raw:
    return Raw([*map(chunk, deltas), chunk({}, "stop"), b"data: [DONE]\n\n"])


def answer(text: str) -> Raw:
    """In larger pieces than the fake's own, which would take it longer to make than bosal to read."""
    return streamed({"content": text[at : at + 1000]} for at in range(0, len(text), 1000))


def opening(call: Call) -> Json:
    return {"index": 0, "id": "call_0", "function": {"name": call.name, "arguments": call.arguments}}


def write_json(path: Path, value: Json) -> None:
    path.write_text(json.dumps(value))
