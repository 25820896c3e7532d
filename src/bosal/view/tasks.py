"""The task list."""

from collections.abc import Sequence

from bosal.core.tasks import Task
from bosal.core.text import one_line
from bosal.view.rows import Row, Span, clipped

_LOOKS = {"todo": ("○", ""), "doing": ("◐", "accent bold"), "done": ("●", "dim")}


def task_rows(tasks: Sequence[Task], width: int, most: int) -> list[Row]:
    """If they do not all fit, those around the first that is not done."""
    rows = [
        clipped([Span(f"  {mark} {one_line(task.text, 200)}", style)], width)
        for task in tasks
        for mark, style in [_LOOKS[task.status]]
    ]
    if len(rows) <= most or most < 2:
        return rows if len(rows) <= most else []
    current = next((at for at, task in enumerate(tasks) if task.status != "done"), 0)
    top = max(0, min(current - (most > 2), len(rows) - most + 1))
    done = sum(task.status == "done" for task in tasks)
    return [*rows[top : top + most - 1], clipped([Span(f"    {done} of {len(tasks)} done", "dim")], width)]
