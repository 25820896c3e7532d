"""The loop. Retries belong to the model's client, rules to the dispatcher, and storage to the journal."""

from bosal.agent.inbox import Inbox
from bosal.context.projection import project
from bosal.core.entries import Reply, TurnEnd
from bosal.core.request import Model
from bosal.dispatch.dispatcher import Dispatcher
from bosal.store.journal import Journal


async def run_turn(journal: Journal, model: Model, tools: Dispatcher, inbox: Inbox) -> TurnEnd:
    """Work until the model has answered all that is in the inbox, which may grow meanwhile.

    It can be cancelled at any await: the model records a reply and the dispatcher a result per call,
    whatever happens, so the history stays one that a strict server accepts.
    """
    tools.budget.reset()
    while True:
        await inbox.deliver()
        reply = await model.respond(project(journal.entries, journal.id), journal.emit)
        tools.budget.charge(reply)
        if reply.calls:
            await tools.dispatch(reply.calls)
        elif reply.error or not inbox.waiting:
            return _ending(reply)
        if limit := tools.budget.exhausted():
            return limit


def _ending(reply: Reply) -> TurnEnd:
    if reply.error:
        return TurnEnd("failed", reply.error.message)
    if reply.stop == "length":
        return TurnEnd("limit", "The reply was cut off at the model's output limit. Ask it to continue.", "output")
    if not reply.text.strip():
        return TurnEnd("failed", "The model ended its turn with no answer. Ask again, or try another model.")
    return TurnEnd("done")
