"""Runs each case whole and at a tenth of its size, and prints a Markdown table. Linux only."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.scale import bulk, nesting, repository, servers, session, streams
from benchmarks.scale.trial import Case, Trial, Used
from bosal.testing.fake import FakeProvider
from bosal.testing.server import serve

CASES = repository.CASES | session.CASES | bulk.CASES | nesting.CASES | streams.CASES | servers.CASES
MOST_GROWTH = 15
"""For ten times the job. The margin is for caches and noise; a quadratic cost shows as up to 100."""


def measure(case: Case, size: int, inputs: Path) -> tuple[Used, str]:
    with tempfile.TemporaryDirectory() as folder, serve((fake := FakeProvider()).answer) as url:
        trial = Trial(Path(folder).resolve(), inputs, fake, url)
        try:
            outcome = case.play(trial, size)
        except RuntimeError as error:
            outcome = f"FAILED at {size:,}: {' '.join(str(error).split())}"
        return trial.used, outcome


def row(name: str, inputs: Path) -> str:
    case = CASES[name]
    whole, outcome = measure(case, case.size, inputs)
    growth = ["-", "-"]
    if case.grows and not outcome.startswith("FAILED"):
        tenth, smaller = measure(case, case.size // 10, inputs)
        ratios = whole.cpu / tenth.cpu, whole.mebibytes / tenth.mebibytes
        growth = [f"{ratio:.1f}x" for ratio in ratios]
        if smaller.startswith("FAILED"):
            outcome = smaller
        elif max(ratios) > MOST_GROWTH:
            outcome = f"FAILED: it grows faster than the job; {outcome}"
    figures = f"{whole.wall:.1f}", f"{whole.cpu:.1f}", f"{whole.mebibytes:.0f}", *growth
    return f"| `{name}` | {case.size:,} {case.unit} | {' | '.join(figures)} | {outcome} |"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"a case, or its start: {', '.join(CASES)}")
    parser.add_argument("--inputs", type=Path, help="a folder in which to keep the large inputs for another run")
    args = parser.parse_args()
    for unknown in (name for name in args.names if not any(each.startswith(name) for each in CASES)):
        parser.error(f"no case starts with {unknown}")
    print("| Case | Size | Wall, s | CPU, s | Peak, MiB | CPU growth | Memory growth | Outcome |\n" + "|---" * 8 + "|")
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        for name in (name for name in CASES if name.startswith(tuple(args.names) or "")):
            print(line := row(name, (args.inputs or Path(scratch)).resolve()), flush=True)
            failed |= "FAILED" in line
    return failed


if __name__ == "__main__":
    sys.exit(main())
