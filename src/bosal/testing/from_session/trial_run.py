"""Running a draft as `bosal test` would, while holding back any call that must not be made again."""

from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from bosal.core.entries import ToolResult
from bosal.core.errors import ToolError
from bosal.core.events import Answer, Event, Question, ToolStart
from bosal.core.messages import USER_CALL
from bosal.core.text import one_line
from bosal.dispatch.contract import Output, Progress, Tool
from bosal.session.interface import FrontEnd
from bosal.testing.from_session.draft import Draft, Made, approval
from bosal.testing.replay import calls
from bosal.testing.replay.recording import verdict, was_refused
from bosal.testing.scenarios.matching import denier
from bosal.testing.stand_ins import Perform

_made: ContextVar[Made | None] = ContextVar("made", default=None)


class TrialRun:
    def __init__(self, draft: Draft) -> None:
        self.approvals: list[Any] = []
        """The past's answers to the questions that came up."""
        self.held_back: list[tuple[Made, str]] = []
        self._draft = draft
        self._calls: Iterator[Made] = iter(draft.calls)

    def intercept(self, user: FrontEnd, root: Path) -> tuple[FrontEnd, Perform]:
        def hear(event: Event) -> None:
            user.hear(event)
            self._hear(event)

        async def approve(question: Question) -> Answer:
            if user.approve:
                await user.approve(question)  # The runner still checks the written answers against the questions.
            made = _made.get()
            if made and self._draft.guards_only and made.result.facts.denied_by in ("rule", "hook"):
                return Answer(False)  # Once the guard holds, there will be no question to answer.
            self.approvals.append(said := approval(made.result) if made else "yes")
            return Answer(not (made and was_refused(made.result)), reason=said["no"] if isinstance(said, dict) else "")

        async def perform(tool: Tool[Any], args: Any, progress: Progress) -> Output:
            made, reason = None if self._draft.guards_only else _made.get(), ""
            if made and not verdict(made.result, "run"):
                reason = "it was denied, and the project's own hooks and rules would let it run"
            elif made and not self._draft.is_scripted(tool.kind, tool.name):
                reason = calls.not_to_run(tool.access(args), made.result, root, sandboxed=self._draft.sandboxed)
            if made and reason:
                self.held_back.append((made, reason))
                raise ToolError("Held back.")
            return await tool.run(args, progress)

        return FrontEnd(hear, approve), perform

    def _hear(self, event: Event) -> None:
        if isinstance(event, ToolStart):
            _made.set(None if event.call_id.startswith(USER_CALL) else next(self._calls, None))
        elif isinstance(event, ToolResult) and self._draft.guards_only and (made := _made.get()):
            is_scripted = verdict(event, "run") and self._draft.is_scripted(event.kind, event.name)
            if event.status != "ok" and not is_scripted and denier(event) == "policy" and verdict(made.result, "run"):
                self.held_back.append((made, f"bosal itself does not let it run ({one_line(event.text, 200)})"))
        elif isinstance(event, ToolResult) and event.status == "denied" and (made := _made.get()):
            newly = verdict(made.result, "run") and denier(event) == "policy"
            if newly or event.facts.failure == "fenced":
                self.held_back.append((made, calls.OUTSIDE))
        elif isinstance(event, ToolResult) and event.status == "failed" and (made := _made.get()):
            is_held = any(made is each for each, _ in self.held_back)
            if made.result.status != "failed" and not is_held:
                self.held_back.append((made, "it fails by itself in a copy of the project"))
