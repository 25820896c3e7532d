"""Judging a replay. There is a report only for one that lost nothing."""

import re
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from bosal.context import recall
from bosal.context.handles import handle, text_of
from bosal.core.entries import Compaction, Line
from bosal.core.errors import BosalError
from bosal.testing.context_replay.fixture import Fact, Fixture, Recovery
from bosal.testing.context_replay.replay import Policy, Replay, production

_ARTIFACT = re.compile(r"handle (a[0-9a-f]{12})\b")
_MORE = re.compile(r"\n\[For more, use offset=(\d+)\.\]$")
_NUMBER = re.compile(r"\n\d+\+\t|(?<=\n)\d+\t")
_PAGE_LINES = 200


class Lost(BosalError):
    """A required fact or an expected recovery did not survive."""


class Report(Struct, frozen=True):
    scenario: str
    requests: int
    compactions: int
    largest_estimate: int
    """In tokens. No provider counted them."""
    facts: tuple[str, ...]
    recoveries: int
    receipt: tuple[Line, ...]
    """Of the last request."""


def evaluate(fixture: Fixture, policy: Policy = production) -> Report:
    """Raises Lost, or NoRoom."""
    replay = Replay(fixture, policy)
    facts = {fact.id: fact for fact in fixture.required_facts}
    compactions = sum(isinstance(entry, Compaction) for entry in replay.log)
    problems = [problem for fact in facts.values() if (problem := _absence(fixture, replay, fact))]
    for case in fixture.recoveries:
        if (outcome := _recover(replay, case, facts[case.fact_id])) != case.expect:
            problems.append(f"recovering {case.fact_id} from {case.item_id} gave {outcome}, not {case.expect}")
    if any(sent.tokens > sent.limit for sent in replay.requests):
        problems.append("a request was over its limit")
    if compactions < fixture.least_compactions:
        problems.append(f"it compacted {compactions} times, not {fixture.least_compactions}")
    if problems:
        raise Lost(f"{fixture.scenario}: {'; '.join(problems)}.")
    return Report(
        fixture.scenario,
        len(replay.requests),
        compactions,
        max(sent.tokens for sent in replay.requests),
        tuple(facts),
        len(fixture.recoveries),
        tuple(replay.window.receipt()),
    )


def export(reports: list[Report]) -> str:
    return msgspec.json.format(msgspec.json.encode(reports)).decode()


def _absence(fixture: Fixture, replay: Replay, fact: Fact) -> str:
    carriers = {item.id for item in fixture.items if fact.id in item.fact_ids}
    since = [(number, sent) for number, sent in enumerate(replay.requests, 1) if carriers & sent.items]
    due = {"every_request": since, "next_request": since[:1], "last_request": since[-1:], "recoverable": []}
    lacking = (number for number, sent in due[fact.needed] if fact.text not in sent.text)
    return next((f"{fact.id} is not in request {number}" for number in lacking), "")


def _recover(replay: Replay, case: Recovery, fact: Fact) -> str:
    """As a model would after the last request: by a handle that it can see, or by a search."""
    if (entry := replay.entries.get(case.item_id)) is None:
        return "no handle"
    texts = {handle(entry): text_of(entry)}
    stored = _ARTIFACT.findall(text_of(entry))
    texts |= {name: replay.artifacts[name] for name in stored if name in replay.artifacts}
    room = replay.window.result_room
    if not (case.query or any(name in replay.requests[-1].text for name in (handle(entry), *stored))):
        return "no handle"
    for text in texts.values():
        lines = text.split("\n")
        if case.query:
            offsets = (offset for offset, _ in recall.hits(recall.numbered(lines), case.query))
            pages = (recall.page(lines, offset, _PAGE_LINES, room) for offset in offsets)
            read = "\n".join(pages)
        else:
            read = "\n".join(_pages(lines, room))
        if fact.text in _NUMBER.sub("", f"\n{read}"):
            return "found"
    return "missing" if set(stored) - set(texts) else "nothing"


def _pages(lines: list[str], room: int | None) -> Iterator[str]:
    offset = 1
    while more := _MORE.search(page := recall.page(lines, offset, _PAGE_LINES, room)):
        yield page[: more.start()]
        offset = int(more[1])
    yield page
