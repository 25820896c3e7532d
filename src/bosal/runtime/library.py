"""A project's skills, commands and agents."""

from typing import Any

from bosal.core.commands import PromptCommand
from bosal.core.events import Emit
from bosal.core.profiles import AgentProfile
from bosal.dispatch.contract import Tool
from bosal.dispatch.dispatcher import Dispatcher
from bosal.library.places import places
from bosal.runtime.setup import Setup
from bosal.store.journal import Journal


class Library:
    def __init__(self, setup: Setup, dispatcher: Dispatcher, journal: Journal | None, emit: Emit) -> None:
        self._agents: list[AgentProfile] = []
        if found := places(setup.root, setup.home, setup.environ):
            from bosal.library.items import profile_of
            from bosal.library.shelf import Shelf

            shelf = Shelf(found, dispatcher.gate.policy.may_read)
            self._agents = [profile_of(agent) for agent in shelf.agents.values()]
            setup.config.warnings += [each for each in shelf.problems if each not in setup.config.warnings]

    def tools(self) -> list[Tool[Any]]:
        return []

    def commands(self) -> list[PromptCommand]:
        return []

    def agents(self) -> list[AgentProfile]:
        return self._agents

    def briefing(self) -> str:
        """For the system prompt."""
        return ""
