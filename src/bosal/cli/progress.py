"""Getting a local model ready with nobody to ask."""

import sys

from bosal.cli.output import tell
from bosal.core.errors import UsageError
from bosal.models.current import DownloadUi
from bosal.view.numbers import bar


def unattended(*, consenting: bool) -> DownloadUi:
    on_terminal = sys.stderr.isatty()
    shown, unfinished = "", False

    def progress(label: str, done: int, total: int | None) -> None:
        """A bar that redraws itself on a terminal, and a line per tenth in a log."""
        nonlocal shown, unfinished
        steps = 100 if on_terminal else 10
        text = f"{label} {bar(done * steps // total / steps)} of {total / 1e6:,.0f} MB" if total else f"{label}…"
        if text != shown:
            if unfinished:
                sys.stderr.write("\r" if shown.startswith(label) else "\n")
            shown, unfinished = text, on_terminal and done < (total or 0)
            tell(text, end="" if unfinished else "\n")

    async def consent(question: str) -> bool:
        if not consenting:
            raise UsageError(f"{question} Add --yes to agree.")
        return True

    return DownloadUi(progress, consent)
