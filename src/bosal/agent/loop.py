"""The loop. Retries belong to the model's client, the window to the context, and rules to the dispatcher."""

from collections.abc import Sized
from typing import Protocol

from bosal.agent.context import Context
from bosal.context.compaction import NoRoom
from bosal.core.entries import Reply, TurnEnd
from bosal.core.request import Model
from bosal.dispatch.budget import Budget
from bosal.dispatch.dispatcher import Dispatcher


class Inbox(Protocol):
    """Where prompts come from: the user, or a subagent's parent."""

    @property
    def waiting(self) -> Sized: ...

    async def open_turn(self) -> TurnEnd | None: ...

    async def deliver(self) -> bool: ...

    async def close_turn(self, answer: str) -> TurnEnd | None: ...


async def run_turn(context: Context, model: Model, tools: Dispatcher, inbox: Inbox) -> TurnEnd:
    """Work until the model has answered all that is in the inbox, which may grow meanwhile.

    It can be cancelled at any await: the model records a reply and the dispatcher a result per call,
    whatever happens, so the history stays one that a strict server accepts.
    """
    end = await inbox.open_turn()
    while end is None:
        try:
            with tools.budget.requesting():
                reply = await context.ask(model, tools.budget.charge)
        except NoRoom as error:
            return TurnEnd("limit", str(error), "window")
        if reply.calls:
            await tools.dispatch(reply.calls)
        end = await _follow_up(reply, tools.budget, inbox)
    return end


async def _follow_up(reply: Reply, budget: Budget, inbox: Inbox) -> TurnEnd | None:
    """Give the model what it should hear next, or say how the turn ends."""
    if reply.error and not reply.calls:
        return TurnEnd("failed", reply.error.message)
    if reply.calls or inbox.waiting:
        if limit := budget.exhausted():
            return limit
        if await inbox.deliver() or reply.calls or budget.halted:
            return budget.halted
    if reply.stop == "length":
        return TurnEnd("limit", "The reply was cut off at the model's output limit. Ask it to continue.", "output")
    if not reply.text.strip():
        return TurnEnd("failed", "The model ended its turn with no answer. Ask again, or try another model.")
    return await inbox.close_turn(reply.text)
