"""What the model sees of skills: a line each in the system prompt, within a bound, and `skill`, which loads one."""

from collections.abc import Awaitable, Callable, Mapping, Sequence

from bosal.core.errors import BosalError, ToolError
from bosal.core.text import count, nearest, one_line
from bosal.dispatch.contract import Aliases, Arguments, Output, Progress, Tool, Uses

MAX_BYTES = 8_000
_OPENING = "Skills. When one fits the task, load it with the skill tool first, and follow it."
_LENGTHS = (1_024, 500, 250, 120, 60)


class SkillArguments(Arguments, frozen=True):
    name: str
    arguments: str = ""

    @property
    def skill(self) -> str:
        return self.name.strip().removeprefix("/").lower()


class LoadSkill(Tool[SkillArguments]):
    name, kind = "skill", "skill"
    known_as = Aliases("Skill", claude_arguments={"name": "skill", "arguments": "args"})
    description = "Load a skill's instructions."
    arguments = SkillArguments
    lean = True

    def __init__(self, names: Sequence[str], expand: Callable[[str, str], Awaitable[str]]) -> None:
        self._names = list(names)
        self._expand = expand

    def title(self, args: SkillArguments) -> str:
        return f"{args.name} {args.arguments}"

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


def listing(descriptions: Mapping[str, str]) -> tuple[str, str]:
    """The section, and what was cut from it."""
    for length in _LENGTHS:
        lines = [f"- {name}: {one_line(text, length)}" for name, text in descriptions.items()]
        if _fits(lines):
            cut = sum(len(text) > length for text in descriptions.values())
            return _section(lines, f"{count(cut, 'description is', 'descriptions are')} cut short" if cut else "")
    names = [f"- {name}" for name in descriptions]
    while not _fits(names):
        names.pop()
    left = len(descriptions) - len(names)
    also = f", and so are the last {left:,} names" if left else ""
    return _section(names, f"descriptions are left out{also}")


def _fits(lines: list[str]) -> bool:
    return len("\n".join(lines).encode()) <= MAX_BYTES


def _section(lines: list[str], cut: str) -> tuple[str, str]:
    return "\n".join([_OPENING, *lines, *([f"[To fit, {cut}.]"] if cut else [])]), cut
