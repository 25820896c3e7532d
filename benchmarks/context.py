"""What each part of fitting a window costs, on the context replay fixtures.

    .venv/bin/python -m benchmarks.context

Times are medians in milliseconds, and decide nothing. A fixture is evaluated before it is timed.
"""

from pathlib import Path

from benchmarks.support import milliseconds
from bosal.context.window import Window
from bosal.core.entries import Compaction
from bosal.testing.context_replay.evaluate import Replay, evaluate, export, production
from bosal.testing.context_replay.fixture import Fixture, parse

FOLDER = Path(__file__).parents[1] / "fixtures" / "context-replay"
RUNS = 15
PARTS = ("selection", "projection", "receipt", "export")


def measure(fixture: Fixture) -> list[float]:
    report, replay = evaluate(fixture), Replay(fixture)
    limit = replay.requests[-1].limit
    # The log at its fullest: just before the last compaction.
    end = max((at for at, entry in enumerate(replay.log) if isinstance(entry, Compaction)), default=None)
    log = replay.log[:end]
    window = Window(log, limit)
    parts = (lambda: production(Window(log, limit), limit), window.request, window.receipt, lambda: export([report]))
    return [milliseconds(work, RUNS) for work in parts]


def main() -> None:
    print(f"{'':<24}" + "".join(f"{name:>12}" for name in PARTS))
    for path in sorted(FOLDER.glob("*.json")):
        print(f"{path.stem:<24}" + "".join(f"{each:>12.3f}" for each in measure(parse(path.read_bytes()))))


if __name__ == "__main__":
    main()
