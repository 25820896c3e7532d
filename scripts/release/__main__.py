"""`python -m scripts.release COMMAND`. Each acts on the version in src/bosal/__init__.py."""

import argparse
import sys
from pathlib import Path

from bosal import __version__
from bosal.core.errors import UsageError
from scripts.release import gate
from scripts.release.ledger import QA_FOLDER, Ledger, source_digest
from scripts.release.plan import CHANNELS, CHECKS, Check
from scripts.release.records import Record, now


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m scripts.release", description=f"Release bosal {__version__}.")
    parser.add_argument("--folder", type=Path, default=QA_FOLDER, help="where the records are (default: docs/qa)")
    add = parser.add_subparsers(dest="command", required=True).add_parser
    add("gate", help="list what is open, and exit 1 unless nothing is")
    add("summary", help="write README.md again from the records")
    add("reviewers", help="name reviewers, beside the defaults, and list all").add_argument("names", nargs="*")
    sign = add("sign", help="store a reviewer's sign-off")
    sign.add_argument("reviewer")
    sign.add_argument("comment")
    checklist = add("checklist", help="record the result of a channel's checklist")
    checklist.add_argument("channel", choices=CHANNELS)
    checklist.add_argument("outcome", choices=("passed", "failed"))
    waive = add("waive", help="say why a provider or a check does not apply to this release")
    waive.add_argument("scope")
    waive.add_argument("reason")
    return parser


def _run(options: argparse.Namespace) -> int:
    ledger = Ledger(options.folder)
    release, defaults, source = ledger.release(__version__), ledger.default_reviewers(), source_digest()
    match options.command:
        case "gate":
            verdict = gate.judge(release, source, defaults, CHECKS, ledger.records())
            print(gate.describe(__version__, verdict))
            return 1 if verdict.blockers else 0
        case "summary":
            ledger.write_summary()
        case "reviewers":
            if options.names:
                ledger.save(release := gate.with_reviewers(release, options.names))
            print("\n".join(gate.distinct([*defaults, *release.reviewers])) or "No reviewers are named.")
        case "sign":
            sign_off = gate.SignOff(options.reviewer, now(), options.comment, source)
            ledger.save(gate.with_sign_off(release, defaults, sign_off))
        case "checklist":
            name = Check(options.channel, "checklist").name
            ledger.add(Record(name, "", "", __version__, now(), options.outcome, source=source))
        case "waive":
            ledger.save(gate.with_waiver(release, CHECKS, options.scope, options.reason))
    return 0


def main(argv: list[str]) -> int:
    try:
        return _run(_parser().parse_args(argv))
    except (UsageError, OSError) as error:
        print(error, file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
