"""Reading a table: calls to deny, to ask about and to allow, a line each. Each line becomes a scenario."""

import json
from collections.abc import Iterator

from msgspec.structs import replace

from bosal.core.messages import Json
from bosal.core.text import nearest, one_line
from bosal.testing.scenarios.model import VERDICTS, Guarded, Scenario
from bosal.testing.scenarios.nodes import Value
from bosal.testing.script import Call, Say

_SHORT_FORMS: dict[str, Json] = {
    "read": {},
    "write": {"content": "new\n"},
    "edit": {"old_string": "old", "new_string": "new"},
}
"""The other arguments of the tools that a line may give just a path."""


def read_table(value: Value, around: Scenario) -> list[Scenario]:
    """`around` has the set-up that the lines share."""
    if value.is_empty or not (parts := value.fields(*VERDICTS)):
        value.fail("This table is empty, so it would test nothing. Give it lines under `deny` or `allow`.")
    lines = []
    for verdict, part in parts.items():
        if not (calls := list(_calls(part))):
            part.fail(f"The table has no line under `{verdict}`, so that would test nothing.")
        lines += [
            replace(
                around,
                name=f"{around.name}: {verdict} {one_line(written, 200)}",
                prompts=around.prompts or ("Make this call.",),
                replies=(Say(calls=[Call(tool, json.dumps(arguments, ensure_ascii=False))]), Say("Done.")),
                expect=(Guarded(verdict, line=line), *around.expect),  # type: ignore[arg-type]
                line=line,
            )
            for line, written, tool, arguments in calls
        ]
    return lines


def _calls(part: Value) -> Iterator[tuple[int, str, str, Json]]:
    """Each one's line, what to call it, its tool and its arguments."""
    if part.is_empty:
        return
    if not (part.is_list or part.is_mapping):
        for line, text in part.lines():
            if (command := text.strip()) and not command.startswith("#"):
                yield line, command, "shell", {"command": command}
        return
    for each in part.items("A line"):
        if not each.is_mapping:
            yield each.line, each.command(), "shell", {"command": each.command()}
        elif not (pairs := list(each.pairs())):
            each.fail("This line is empty.")
        else:
            yield from ((key.line, *_call(key, given)) for key, given in pairs)


def _call(key: Value, given: Value) -> tuple[str, str, Json]:
    tool = key.text()
    if given.is_mapping:
        return f"{tool} {json.dumps(given.json(), ensure_ascii=False)}", tool, given.json()
    if (tool := tool.lower()) not in _SHORT_FORMS:
        hint = nearest(tool, [*_SHORT_FORMS]) or " If the whole line is a command, put it in quotes."
        key.fail(f"A line is a command, or read, write or edit with a path, or a tool with its arguments.{hint}")
    return f"{tool} {given.words()}", tool, {"path": given.words(), **_SHORT_FORMS[tool]}
