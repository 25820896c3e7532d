"""Time the paths that users feel, write perf-baseline.json, and fail on a regression against a base revision."""

import argparse
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.perf import revisions, verdict
from benchmarks.perf.comparison import Comparison
from benchmarks.perf.scenarios import SCENARIOS

REGRESSED, BROKEN = 1, 2


def parse(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.perf", description=__doc__)
    parser.add_argument("--base", metavar="REV", help="or none; by default, where this work left main")
    parser.add_argument("--runs", type=int, default=9, help="of each scenario, on each side")
    parser.add_argument("--threshold", type=float, default=verdict.THRESHOLD * 100, metavar="PERCENT")
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, default=list(SCENARIOS), metavar="SCENARIO")
    parser.add_argument("--output", type=Path, default=revisions.ROOT / "perf-baseline.json", metavar="FILE")
    options = parser.parse_args(argv)
    if options.runs < 1 or not 0 <= options.threshold < float("inf"):
        parser.error("--runs must be at least 1, and --threshold at least 0")
    return options


def compare(options: argparse.Namespace, scratch: Path) -> Comparison:
    """Raises RuntimeError."""
    base = None
    if options.base != "none":
        commit = revisions.commit_of(options.base) if options.base else revisions.usual_base()
        print(f"Comparing with {commit[:12]}.", file=sys.stderr)
        base = revisions.checked_out(commit, scratch / "old")
    now = revisions.working_tree(scratch / "new")
    comparison = Comparison(options.runs, options.threshold / 100)
    for name in options.only:
        print(f"{name}…", file=sys.stderr)
        comparison.measure(name, partial(SCENARIOS[name], now), base and partial(SCENARIOS[name], base))
    return comparison


def main(argv: list[str] | None = None) -> int:
    options = parse(argv)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            found = compare(options, Path(scratch).resolve())
        print(verdict.table(found.now, found.base, found.slower), *found.notes, sep="\n")
        options.output.write_text(json.dumps(verdict.baseline(found.now), indent=2) + "\n")
    except (RuntimeError, OSError) as error:
        print(f"perf: {error}", file=sys.stderr)
        return BROKEN
    if found.slower:
        print(f"Slower than the base by over {options.threshold:g}%: {', '.join(found.slower)}.")
        return REGRESSED
    return BROKEN if found.notes and not found.base else 0


if __name__ == "__main__":
    sys.exit(main())
