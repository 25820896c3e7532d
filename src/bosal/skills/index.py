"""All that was found, with one item to a name, and what could not be loaded."""

from collections.abc import Callable, Sequence
from pathlib import Path

from bosal.core.text import clean
from bosal.skills.files import Problem, Source, read_all
from bosal.skills.items import Item, item_of
from bosal.skills.places import Place


class SkillIndex:
    def __init__(self, places: Sequence[Place], may_read: Callable[[Path], bool]) -> None:
        self.prompts: dict[str, Item] = {}
        """Skills and commands, which share their names."""
        self.agents: dict[str, Item] = {}
        self.problems: list[str] = []
        for place in sorted(places, key=_rank):
            for found in read_all(place, may_read):
                if problem := found if isinstance(found, Problem) else self._add(found):
                    self.problems.append(clean(f"{problem.path} is not loaded: {problem.reason}."))

    def _add(self, source: Source) -> Problem | None:
        if source.place.kind == "agent" and source.path.stem.lower() == "readme" and not source.document.written:
            return None
        try:
            item = item_of(source)
        except ValueError as error:
            return Problem(source.path, str(error))
        if item.kind != "agent" and (agent := source.document.text("agent")) and not self._is_free(agent.lower()):
            return Problem(source.path, f"bosal cannot hold it to the limits of its agent, {agent}")
        holder = (self.agents if item.kind == "agent" else self.prompts).setdefault(item.name, item)
        # Installers copy or link one file into each program's folder, but an agent's may mean more in one of them.
        if holder.source.document == source.document and (item.kind != "agent" or holder.profile == item.profile):
            return None
        return Problem(source.path, f"the {holder.kind} {holder.source.path} has the same name, {item.name}")

    def _is_free(self, agent: str) -> bool:
        """Whether it is known to have all the rights of the conversation, where skills and commands run."""
        if agent not in self.agents:
            return agent in ("general", "general-purpose", "build")
        profile = self.agents[agent].profile
        return profile.tools is None and not (profile.disallowed or profile.plan_mode or profile.permissions)


def _rank(place: Place) -> tuple[int, bool]:
    """As in Claude Code: a skill beats a command and the user's beats the project's, but the project's agent wins."""
    return ("agent", "skill", "command").index(place.kind), place.own == (place.kind == "agent")
