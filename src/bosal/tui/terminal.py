"""What the full-screen app and the plain one each provide."""

from collections.abc import Sequence
from typing import Protocol


class Terminal(Protocol):
    async def run(self) -> None:
        """Show the interface and take input until `close`."""

    def close(self) -> None: ...

    def paint(self) -> None:
        """Bring the screen up to date."""

    def redraw(self) -> None:
        """Clear the screen and draw all of it again."""

    def send(self, sequence: str) -> None:
        """A control sequence of bosal's own."""

    def takes_sigint(self) -> bool:
        """Deal with a SIGINT, or return False to have it end the app."""

    async def lend(self, argv: Sequence[str]) -> int:
        """Give the terminal to another program until it exits, and return its status."""
