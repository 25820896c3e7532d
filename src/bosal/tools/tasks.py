"""`tasks`. The list is the call's own arguments, so the tool has nothing to keep."""

from bosal.core.facts import Facts
from bosal.core.tasks import TOOL, Task
from bosal.dispatch.contract import Aliases, Arguments, Output, Progress, Tool, Uses


class TasksArguments(Arguments, frozen=True):
    items: list[Task]


class Tasks(Tool[TasksArguments]):
    name, kind = TOOL, "tasks"
    known_as = Aliases("TodoWrite")
    description = "Set the whole task list that the user sees. Use it for work of 3 or more steps, and keep it current."
    arguments = TasksArguments
    read_only = True

    def title(self, args: TasksArguments) -> str:
        return ", ".join(task.text for task in args.items if task.status == "doing")

    def access(self, args: TasksArguments) -> Uses:
        return Uses("TodoWrite")

    async def run(self, args: TasksArguments, progress: Progress) -> Output:
        summary = f"{sum(task.status == 'done' for task in args.items)} of {len(args.items)} done"
        return Output(f"{summary}.", facts=Facts(summary))
