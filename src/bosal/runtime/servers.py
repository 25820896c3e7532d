"""A session's MCP servers."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from bosal.core.commands import PromptCommand
from bosal.core.events import Emit
from bosal.core.messages import Json
from bosal.dispatch.roster import Roster
from bosal.runtime.setup import Setup


class Servers:
    async def ready(self, *, patient: bool = False, window: int | None = None) -> None:
        """Wait for those that are still starting: briefly, or for the whole bound where nobody is kept waiting."""

    def commands(self) -> list[PromptCommand]:
        return []

    def briefing(self) -> str:
        """For the system prompt."""
        return ""

    def summary(self) -> list[Json]:
        """Each one's `name` and `status`."""
        return []


@asynccontextmanager
async def open_servers(setup: Setup, roster: Roster, environ: Mapping[str, str], emit: Emit) -> AsyncIterator[Servers]:
    yield Servers()
