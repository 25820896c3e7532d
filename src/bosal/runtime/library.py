"""A project's skills, commands and agents."""

from typing import Any

from bosal.core.commands import PromptCommand
from bosal.core.events import Emit
from bosal.core.profiles import AgentProfile
from bosal.dispatch.contract import Tool
from bosal.dispatch.dispatcher import Dispatcher
from bosal.runtime.setup import Setup
from bosal.store.journal import Journal


class Library:
    def __init__(self, setup: Setup, dispatcher: Dispatcher, journal: Journal | None, emit: Emit) -> None:
        pass

    def tools(self) -> list[Tool[Any]]:
        return []

    def commands(self) -> list[PromptCommand]:
        return []

    def agents(self) -> list[AgentProfile]:
        return []

    def briefing(self) -> str:
        """For the system prompt."""
        return ""
