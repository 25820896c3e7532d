"""What the user, and the user's hooks, have said and done that the model has not yet heard."""

import json
import os
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from bosal.agent.mentions import images_in, mentioned
from bosal.core.commands import NOTE_TOPIC, PromptCommand, named, split_command
from bosal.core.enclosures import Enclosing
from bosal.core.entries import Entry, Note, ToolResult, TurnEnd, UserMessage
from bosal.core.errors import BosalError, Denied
from bosal.core.events import Emit, Notice
from bosal.core.messages import USER_CALL, Json, ToolCall
from bosal.core.text import clean, one_line
from bosal.dispatch.contract import Halt, TurnHooks
from bosal.dispatch.dispatcher import Dispatcher
from bosal.permissions.policy import Policy

MOST_CONTINUATIONS = 8


class _Expansion(NamedTuple):
    """What a prompt stands for, if it is a slash command."""

    told: str = ""
    prose: str = ""


class Inbox:
    def __init__(
        self,
        tools: Dispatcher,
        policy: Policy,
        news: Callable[[], list[Entry]],
        emit: Emit,
        hooks: TurnHooks,
        commands: Callable[[], list[PromptCommand]],
    ) -> None:
        self._commands = commands
        self.waiting: deque[str] = deque()
        self.stale = False
        """Something that the news covers has changed in mid-turn."""
        self._tools = tools
        self._policy = policy
        self._news = news
        self._emit = emit
        self._hooks = hooks
        self._continuations = 0

    async def open_turn(self) -> TurnEnd | None:
        """Deliver the first prompts. The turn ends at once if hooks let none of them through."""
        self._continuations = 0
        sent, refusal = await self._send_waiting()
        if refusal and not sent:
            return TurnEnd("failed", refusal)
        self._report(refusal)
        return self._tools.budget.halted

    async def deliver(self) -> bool:
        """Between two requests. Returns whether the model got a new prompt."""
        sent, refusal = await self._send_waiting()
        self._report(refusal)
        return sent

    async def close_turn(self, answer: str) -> TurnEnd | None:
        """The model has answered. The turn goes on if a hook objects: the answer stays, and a note follows it."""
        objection = await self._hooks.objection(answer, again=self._continuations > 0)
        if not objection:
            return TurnEnd("done")
        brief = one_line(objection, 200)
        if self._continuations == MOST_CONTINUATIONS:
            message = f"A Stop hook sent the model back {MOST_CONTINUATIONS} times, and still objects: {brief}"
            return TurnEnd("limit", message, "continuations")
        if limit := self._tools.budget.exhausted():
            self._emit(Notice(f"A Stop hook objects to this answer: {brief}"))
            return limit
        self._continuations += 1
        self._catch_up()
        self._emit(Notice(f"A Stop hook sent the model back to work: {brief}"))
        self._emit(Note("hook", f"The user's Stop hook says that you are not done:\n{objection}"))
        return None

    async def call_for_user(self, tool: str, arguments: Json, occasion: str) -> ToolResult:
        """The user's own calls take the same path as the model's, and the model is told what came of them."""
        call = ToolCall(USER_CALL + os.urandom(4).hex(), tool, json.dumps(arguments))
        (result,) = await self._tools.dispatch([call], by_user=True)
        self._emit(Note("user_call", f"{occasion}. The {tool} tool gave:\n{result.for_model}"))
        return result

    async def _send_waiting(self) -> tuple[bool, str]:
        """Whether any prompt was sent, and why any was not."""
        sent, refusals = False, []
        while self.waiting and not self._tools.budget.halted:
            # It stays in the queue while its hooks and commands run, so that an interrupt hands it back to the user.
            prompt = self.waiting[0]
            try:
                notes = await self._hooks.screen(clean("\n\n".join([prompt, *Enclosing.of(prompt).documents])))
                expansion = await self._expand(clean(prompt))
            except BosalError as refusal:
                self._claim(prompt)
                refusals.append(str(refusal))
                if isinstance(refusal, Halt):
                    self._tools.budget.halt(str(refusal))
            else:
                if self._claim(prompt):
                    self.stale = self.stale or not sent
                    sent = True
                    await self._send(prompt, expansion, notes)
        if sent or not refusals:
            self._catch_up()
        return sent, "\n".join(refusals)

    def _claim(self, prompt: str) -> bool:
        """Take a prompt off the queue, unless the user has taken it back."""
        if still_there := bool(self.waiting) and self.waiting[0] == prompt:
            self.waiting.popleft()
        return still_there

    async def _expand(self, text: str) -> _Expansion:
        """Raises BosalError."""
        name, typed = split_command(text) or ("", "")
        if not (command := named(name, self._commands()) if name else None):
            return _Expansion()
        told = f"The user's /{command.name} stands for this request:\n\n{await command.expand(typed)}"
        if halted := self._tools.budget.halted:
            raise Denied(halted.message)
        return _Expansion(clean(told), command.prose(typed) if command.prose else "")

    async def _send(self, prompt: str, expansion: _Expansion, notes: tuple[str, ...]) -> None:
        typed, enclosed = clean(prompt), Enclosing.of(prompt)
        policy, text = self._policy, f"{expansion.prose}\n{typed}"
        self._catch_up()
        self._emit(UserMessage(typed, (*enclosed.images, *images_in(text, policy, self._emit))))
        if expansion.told:
            self._emit(Note(NOTE_TOPIC, expansion.told))
        for document in enclosed.documents:
            self._emit(Note("enclosure", document))
        for note in notes:
            self._emit(Note("hook", note))
        for mention in mentioned(text, policy):
            await self.call_for_user(mention.tool, mention.arguments, f"The user mentioned {mention.written}")

    def _catch_up(self) -> None:
        if self.stale:
            self.stale = False
            for entry in self._news():
                self._emit(entry)
        for note in self._hooks.take_notes():
            self._emit(Note("hook", note))

    def _report(self, refusal: str) -> None:
        if refusal and not self._tools.budget.halted:  # The end of a halted turn says it.
            self._emit(Notice(refusal))
