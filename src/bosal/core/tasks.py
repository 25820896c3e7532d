"""The model's task list. It is whatever its latest `tasks` call said, so the log needs no entry for it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec import Struct

from bosal.core.entries import Entry, ToolResult, standing

TOOL = "tasks"
MARKS = {"todo": "[ ]", "doing": "[>]", "done": "[x]"}
OTHER_STATUSES = {"todo": "pending", "doing": "in_progress", "done": "completed"}
"""As Claude Code, Codex and OpenCode have them."""


class Task(Struct, frozen=True):
    text: str
    status: Literal["todo", "doing", "done"] = "todo"


def own_status(status: object) -> object:
    return next((ours for ours, theirs in OTHER_STATUSES.items() if status == theirs), status)


def tasks_set_by(event: object) -> list[Task] | None:
    """None unless the event sets the list."""
    if isinstance(event, ToolResult) and event.name == TOOL and event.status == "ok":
        with suppress(msgspec.ValidationError):  # A program's own tool can have this name.
            return msgspec.convert(event.arguments.get("items"), list[Task], strict=False)
    return None


def latest_tasks(log: Sequence[Entry]) -> list[Task]:
    return next((tasks for entry in reversed(standing(log)) if (tasks := tasks_set_by(entry)) is not None), [])


def as_checklist(tasks: Sequence[Task]) -> str:
    return "\n".join(f"{MARKS[task.status]} {task.text}" for task in tasks)
