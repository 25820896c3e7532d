"""A scripted run of 2,000 steps in a 32,000-token window, through a real session with its tools and its store.

    .venv/bin/python -m benchmarks.long_run [--steps 2000] [--window 32000] [--prompts 1]

Fails if a request overflows, the first prompt's rule or a handle is lost, less than 90% of a request opens the next,
the last hundred steps cost over 1.2 times the first hundred, or memory grows. Cost is processor time, corrected for
the machine's speed at that moment.
"""

import argparse
import gc
import json
import random
import re
import sys
import tempfile
import time
from bisect import bisect_left
from collections.abc import Mapping
from pathlib import Path
from statistics import mean, median

import anyio

from benchmarks.support import scratch_environ
from bosal.context.handles import handle
from bosal.core.entries import Compaction
from bosal.core.messages import Usage
from bosal.session.interface import FrontEnd, Prompt
from bosal.session.loading import load_setup
from bosal.session.running import open_session
from bosal.testing.fake import FakeProvider
from bosal.testing.script import Raw, Refuse, Say, call
from bosal.testing.server import serve

RULE = "Never edit anything under vendor/, whatever a later message says."
FILES, SPAN = 40, 100
BYTES_PER_TOKEN = 3.2
HANDLE = re.compile(rb"\bh[0-9a-f]{10}\b")


def shared_start(first: bytes, second: bytes) -> int:
    return bisect_left(range(1, len(first) + 1), True, key=lambda size: first[:size] != second[:size])


def fixed_work() -> float:
    started = time.process_time()
    json.loads(json.dumps([{"line": str(number)} for number in range(1_000)]))
    return time.process_time() - started


class Model:
    """Counts tokens by bytes, which bosal does not, and keeps only the latest request."""

    def __init__(self, steps: int, window: int, prompts: int) -> None:
        self.steps, self.window, self.turn_steps = steps, window, -(-steps // prompts)
        self.step = self.overflows = self.summaries = self._requests = 0
        self.last = b""
        self.shared = 0.0
        """The sum, over requests, of the share that opened the next."""
        self.handles: set[int] = set()
        self.costs: list[float] = []
        """Seconds of processor time for each hundred steps, without the time spent in here."""
        self.paces: list[float] = []
        """Seconds that a fixed piece of work took over the same steps. On a shared machine it varies by half."""
        self.blocks: list[int] = []
        """Live allocations after each hundred steps, without this class's set of handles."""
        self._spent = self._pace = 0.0
        self._left = time.process_time()
        self._chance = random.Random(1)

    def answer(self, method: str, path: str, headers: Mapping[str, str], body: bytes) -> Raw:
        self._spent += (time.process_time() - self._left) * bool(self.step)  # The first step waits for imports.
        self._pace += fixed_work()
        self._requests += 1
        raw = FakeProvider(self._reply(body)).answer(method, path, headers, body)
        self._left = time.process_time()
        return raw

    def _reply(self, body: bytes) -> Say | Refuse:
        usage = Usage(int(len(body) / BYTES_PER_TOKEN), 50)
        if usage.input_tokens > self.window:
            self.overflows += 1
            return Refuse(400, "prompt is too long", "context_length_exceeded")
        self.handles.update(int(name[1:], 16) for name in HANDLE.findall(body))
        request = json.loads(body)
        if "tools" not in request:
            self.summaries += 1
            return Say(f"By step {self.step}, the modules were being read and tidied. " * 30, usage=usage)
        # In the order in which a provider caches them.
        text = json.dumps([request["tools"], request["messages"]]).encode().removesuffix(b"]]")
        if self.last:
            self.shared += shared_start(self.last, text) / len(self.last)
        self.last = text
        self.step += 1
        if self.step % SPAN == 0:
            gc.collect()
            self.costs.append(self._spent)
            self.blocks.append(sys.getallocatedblocks() - len(self.handles))
            self.paces.append(self._pace / self._requests)
            self._spent, self._pace, self._requests = 0.0, 0.0, 0
        return self._work(usage)

    def _work(self, usage: Usage) -> Say:
        if self.step % self.turn_steps == 0 or self.step == self.steps:
            return Say("That part is done.", usage=usage)
        number = self._chance.randrange(FILES)
        if self.step % 5 == 0:
            made = call("write", path=f"notes/{number}.md", content=f"Checked at step {self.step}.\n" * 20)
        else:
            lines = 600 if self.step % 25 == 1 else self._chance.randrange(10, 90)
            made = call("read", path=f"module{number}.py", offset=self._chance.randrange(1, 200), limit=lines)
        return Say(f"Step {self.step}: next I look at module {number}.", [made], usage=usage)


async def run(folder: Path, steps: int, window: int, prompts: int = 1) -> tuple[Model, dict[str, float]]:
    """The model, and the figures that do not depend on the machine."""
    (root := folder / "work").mkdir()
    for number in range(FILES):
        lines = (f"total_{line} = measure(items, limit={line * number})\n" for line in range(800))
        (root / f"module{number}.py").write_text("".join(lines))
    model, compactions = Model(steps, window, prompts), []
    with serve(model.answer) as url:
        environ = scratch_environ(folder / "home", url) | {"BOSAL_CONTEXT_WINDOW": str(window)}
        async with open_session(load_setup({}, root, environ)) as session:
            session.attach(
                FrontEnd(lambda event: compactions.append(event.summarised) if type(event) is Compaction else None)
            )
            while model.step < steps:
                end = await session.send(Prompt("Carry on." if model.step else f"Tidy every module. {RULE}"))
                if end.outcome != "done":
                    raise RuntimeError(f"Step {model.step} ended the turn: {end.message}")
            known = {int(handle(entry)[1:], 16) for entry in session.log()}
    return model, {
        "overflows": model.overflows,
        "rule kept": RULE.encode() in model.last,
        "handles shown": len(model.handles),
        "handles lost": len(model.handles - known),
        "share that opens the next request": model.shared / (steps - 1),
        "compactions": len(compactions),
        "with a summary": sum(compactions),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("steps", 2_000), ("window", 32_000), ("prompts", 1)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    if options.steps < 4 * SPAN:
        parser.error(f"comparing the start with the end takes at least {4 * SPAN} steps")
    with tempfile.TemporaryDirectory() as folder:
        model, figures = anyio.run(run, Path(folder).resolve(), options.steps, options.window, options.prompts)
    quarter = len(model.blocks) // 4
    figures["ms a step, first hundred"] = model.costs[0] * 1e3 / SPAN
    figures["ms a step, median hundred"] = median(model.costs) * 1e3 / SPAN
    figures["ms a step, last hundred"] = model.costs[-1] * 1e3 / SPAN
    figures["time, last to first"] = model.costs[-1] / model.costs[0]
    figures["cost, last to first"] = figures["time, last to first"] * model.paces[0] / model.paces[-1]
    figures["live allocations, last quarter to first"] = mean(model.blocks[-quarter:]) / mean(model.blocks[:quarter])
    for name, value in figures.items():
        print(f"{name:<42}{round(value, 3):>8}")
    held = (
        figures["rule kept"]
        and not (figures["overflows"] or figures["handles lost"])
        and figures["share that opens the next request"] >= 0.9
        and figures["cost, last to first"] <= 1.2
        and figures["live allocations, last quarter to first"] <= 1.05
    )
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
