"""`bosal replay`."""

import shutil
import tempfile
from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path

from bosal.cli import status
from bosal.cli.output import show, show_json
from bosal.cli.parser import Parser, overrides
from bosal.cli.signals import until_stopped
from bosal.session.loading import load_setup
from bosal.testing.replay import report
from bosal.testing.replay.past import open_past
from bosal.testing.replay.run import replay
from bosal.testing.scenarios.scratch import temporary_folder


def add_arguments(parser: Parser) -> None:
    parser.add_session()
    parser.add_argument("--keep", action="store_true", help="keep the scratch copy, and say where it is")
    parser.add_settings("--allow", "--deny", "--max-turns")
    parser.add_trust()
    parser.add_json()


def run(options: Namespace) -> int:
    today = load_setup(overrides(options), trusting=options.trust)
    with open_past(today, options.session) as past:
        past.start()  # Before there is a folder to leave behind.
        place = nullcontext(Path(tempfile.mkdtemp(prefix="bosal-replay-"))) if options.keep else temporary_folder()
        with place as folder:
            outcome = until_stopped(lambda: replay(today, past, folder))
    if options.json:
        show_json(report.as_json(outcome, kept=options.keep))
    else:
        show(report.as_text(outcome, min(shutil.get_terminal_size().columns, 160), kept=options.keep))
    return status.FAILED if outcome.difference else 0
