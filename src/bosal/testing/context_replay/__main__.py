"""`python -m bosal.testing.context_replay FIXTURE...` prints a report only if every fixture holds."""

import argparse
import sys
from pathlib import Path

from bosal.core.errors import BosalError
from bosal.testing.context_replay.evaluate import evaluate, export
from bosal.testing.context_replay.fixture import parse


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bosal.testing.context_replay")
    parser.add_argument("fixtures", nargs="+", type=Path)
    reports = []
    for path in parser.parse_args(arguments).fixtures:
        try:
            reports.append(evaluate(parse(path.read_bytes())))
        except (BosalError, OSError) as error:
            print(f"{path}: {error}", file=sys.stderr)
            return 1
    print(export(reports))
    return 0


if __name__ == "__main__":
    sys.exit(main())
