"""A subagent's inbox. Its one prompt is a model's text, so unlike the user's it has no commands or mentions."""

from collections.abc import Awaitable, Callable

from bosal.agent.inbox import MOST_CONTINUATIONS
from bosal.core.entries import Note, Prefix, TurnEnd, UserMessage
from bosal.core.events import Emit
from bosal.dispatch.budget import Budget


class SubagentInbox:
    waiting = ()

    def __init__(
        self, prefix: Prefix, task: str, budget: Budget, emit: Emit, objection: Callable[[str, bool], Awaitable[str]]
    ) -> None:
        """`objection` gets an answer and whether it has objected before, and says why the work must go on."""
        self._prefix = prefix
        self._task = task
        self._budget = budget
        self._emit = emit
        self._objection = objection
        self._continuations = 0

    async def open_turn(self) -> TurnEnd | None:
        self._emit(self._prefix)
        self._emit(UserMessage(self._task))
        return self._budget.exhausted()

    async def deliver(self) -> bool:
        return False

    async def close_turn(self, answer: str) -> TurnEnd | None:
        if not (objection := await self._objection(answer, self._continuations > 0)):
            return TurnEnd("done")
        if self._continuations == MOST_CONTINUATIONS:
            return TurnEnd("limit", f"A SubagentStop hook still objects: {objection}", "continuations")
        self._continuations += 1
        self._emit(Note("hook", f"The user's SubagentStop hook says that you are not done:\n{objection}"))
        return self._budget.exhausted()
