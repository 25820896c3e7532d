"""`bosal doctor`."""

from argparse import Namespace

import anyio

from bosal.cli import status
from bosal.cli.doctor import Check, examine
from bosal.cli.output import show, show_json
from bosal.cli.parser import Parser, overrides
from bosal.cli.progress import unattended
from bosal.config.setup import Setup
from bosal.core.errors import UsageError
from bosal.models.current import DownloadUi
from bosal.session.loading import load_setup


def add_arguments(parser: Parser) -> None:
    parser.add_settings("--model")
    parser.add_trust()
    parser.add_json()


def run(options: Namespace) -> int:
    checks: list[Check] = []

    def note(check: Check) -> None:
        checks.append(check)
        if not options.json:
            show(f"{check.verdict:<9}{check.name:<10}{check.finding}")

    async def work(setup: Setup) -> None:
        async for check in examine(setup, DownloadUi(unattended(consenting=False).progress)):
            note(check)

    try:
        anyio.run(work, load_setup(overrides(options), trusting=options.trust))
    except UsageError as error:
        note(Check("config", "failed", str(error)))
    if options.json:
        show_json(checks)
    return status.FAILED if any(check.verdict == "failed" for check in checks) else 0
