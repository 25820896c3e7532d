"""What the user has said and done that the model has not yet heard."""

import json
import os
from collections import deque
from collections.abc import Callable

from bosal.agent.mentions import images_in, mentioned
from bosal.core.entries import Entry, Note, ToolResult, UserMessage
from bosal.core.events import Emit
from bosal.core.messages import USER_CALL, Json, ToolCall
from bosal.core.text import clean
from bosal.dispatch.dispatcher import Dispatcher


class Inbox:
    def __init__(self, tools: Dispatcher, briefing: Callable[[], list[Entry]], emit: Emit, hooks: object) -> None:
        self.waiting: deque[str] = deque()
        self.stale = False
        """Something that the briefing covers has changed in mid-turn."""
        self._tools = tools
        self._briefing = briefing
        self._emit = emit

    async def deliver(self) -> None:
        if self.waiting or self.stale:
            self.stale = False
            for entry in self._briefing():
                self._emit(entry)
        policy = self._tools.gate.policy
        while self.waiting:
            text = clean(self.waiting.popleft())
            self._emit(UserMessage(text, images_in(text, policy, self._emit)))
            for path in mentioned(text, policy):
                if os.path.isdir(policy.workspace.locate(path)):
                    await self.call_for_user("find", {"pattern": "*", "path": path}, f"The user mentioned {path}")
                else:
                    await self.call_for_user("read", {"path": path}, f"The user mentioned {path}")

    async def call_for_user(self, tool: str, arguments: Json, occasion: str) -> ToolResult:
        """The user's own calls take the same path as the model's, and the model is told what came of them."""
        call = ToolCall(USER_CALL + os.urandom(4).hex(), tool, json.dumps(arguments))
        (result,) = await self._tools.dispatch([call])
        self._emit(Note("user_call", f"{occasion}. The {tool} tool gave:\n{result.for_model}"))
        return result
