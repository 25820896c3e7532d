"""`bosal replay`."""

import shutil
import tempfile
from argparse import Namespace
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from bosal.cli import status
from bosal.cli.output import show, show_json
from bosal.cli.parser import Parser, overrides
from bosal.cli.signals import until_stopped
from bosal.session.loading import load_setup
from bosal.testing.replay import report
from bosal.testing.replay.decisions import replay_decisions
from bosal.testing.replay.past import open_past
from bosal.testing.replay.run import replay
from bosal.testing.scenarios.project import Project
from bosal.testing.scenarios.scratch import temporary_folder
from bosal.testing.transcripts.reading import names_a_file, read_transcript


def add_arguments(parser: Parser) -> None:
    about = "its id, or a transcript of Claude Code or Codex (default: this project's latest)"
    parser.add_argument("session", metavar="SESSION", nargs="?", help=about)
    parser.add_argument("--keep", action="store_true", help="keep the scratch copy, and say where it is")
    parser.add_settings("--allow", "--deny", "--max-turns")
    parser.add_trust()
    parser.add_json()


def run(options: Namespace) -> int:
    today = load_setup(overrides(options), trusting=options.trust)
    with ExitStack() as stack:
        if names_a_file(options.session or ""):
            transcript = read_transcript(Path(options.session), today)
            play = partial(replay_decisions, today, transcript, Project.survey(today.root, trusting=options.trust))
        else:
            past = stack.enter_context(open_past(today, options.session))
            past.start()  # Before there is a folder to leave behind.
            play = partial(replay, today, past)
        folder = tempfile.mkdtemp(prefix="bosal-replay-") if options.keep else stack.enter_context(temporary_folder())
        outcome = until_stopped(lambda: play(Path(folder)))
    if options.json:
        show_json(report.as_json(outcome, kept=options.keep))
    else:
        show(report.as_text(outcome, min(shutil.get_terminal_size().columns, 160), kept=options.keep))
    return status.FAILED if outcome.difference else 0
