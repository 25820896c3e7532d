"""Tidying a log whose last turn did not reach its end."""

from bosal.agent.prompt import INTERRUPTED
from bosal.context.projection import lost_results
from bosal.core.entries import Note, Reply, TurnEnd, UserMessage
from bosal.store.journal import Journal


def close_last_turn(journal: Journal) -> None:
    last = journal.turn_state
    killed = isinstance(last, UserMessage | Reply)
    if killed:
        for result in lost_results(journal.entries):
            journal.emit(result)
        journal.emit(TurnEnd("interrupted", "bosal stopped in the middle of this turn."))
    if killed or (isinstance(last, TurnEnd) and last.outcome == "interrupted"):
        journal.emit(Note("interrupt", INTERRUPTED))
