"""`skill`: the text of a skill, which the system prompt only names."""

from collections.abc import Awaitable, Callable, Sequence

from bosal.core.errors import BosalError, ToolError
from bosal.core.text import nearest
from bosal.dispatch.contract import Arguments, Output, Progress, Tool, Uses


class SkillArguments(Arguments, frozen=True):
    name: str
    arguments: str = ""

    @property
    def skill(self) -> str:
        return self.name.strip().removeprefix("/").lower()


class LoadSkill(Tool[SkillArguments]):
    name = "skill"
    description = "Load a skill's instructions."
    arguments = SkillArguments

    def __init__(self, names: Sequence[str], expand: Callable[[str, str], Awaitable[str]]) -> None:
        self._names = list(names)
        self._expand = expand

    def access(self, args: SkillArguments) -> Uses:
        return Uses("Skill", args.skill)

    async def run(self, args: SkillArguments, progress: Progress) -> Output:
        if args.skill not in self._names:
            hint = nearest(args.skill, self._names)
            raise ToolError(f"There is no skill {args.name!r} for you to load.{hint} Skills: {', '.join(self._names)}.")
        try:
            return Output(await self._expand(args.skill, args.arguments.strip()), whole=True)
        except BosalError as error:
            raise ToolError(str(error)) from error
