"""`tasks`. The list is the call's own arguments, so the tool has nothing to keep."""

from bosal.core.facts import Facts
from bosal.core.messages import Json
from bosal.core.tasks import TOOL, Task, own_status
from bosal.dispatch.contract import Aliases, Arguments, Output, Progress, Tool, Uses
from bosal.dispatch.repair import renamed


class TasksArguments(Arguments, frozen=True):
    items: list[Task]


class Tasks(Tool[TasksArguments]):
    name, kind = TOOL, "tasks"
    known_as = Aliases(
        "TodoWrite", called=("update_plan",), claude_arguments={"items": "todos"}, arguments={"items": ("plan",)}
    )
    description = "Set the whole task list that the user sees. Use it for work of 3 or more steps, and keep it current."
    arguments = TasksArguments
    read_only = True

    def repair(self, arguments: Json) -> str:
        if isinstance(items := arguments.get("items"), list):
            arguments["items"] = [_own_task(each) if isinstance(each, dict) else each for each in items]
        return ""

    def title(self, args: TasksArguments) -> str:
        return ", ".join(task.text for task in args.items if task.status == "doing")

    def access(self, args: TasksArguments) -> Uses:
        return Uses("TodoWrite")

    async def run(self, args: TasksArguments, progress: Progress) -> Output:
        summary = f"{sum(task.status == 'done' for task in args.items)} of {len(args.items)} done"
        return Output(f"{summary}.", facts=Facts(summary))


def _own_task(written: Json) -> Json:
    task = renamed(written, {"text": ("content", "step"), "status": ()})
    return {name: own_status(value) if name == "status" else value for name, value in task.items()}
