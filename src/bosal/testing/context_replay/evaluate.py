"""Playing a fixture through the production window and compaction. There is a report only for one that lost nothing."""

import json
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bosal.agent.prompt import ROLE
from bosal.context import compaction, recall, summaries
from bosal.context.handles import handle, text_of
from bosal.context.tokens import usable
from bosal.context.window import Window
from bosal.core.entries import Compaction, Entry, Line, Prefix, Reply, ToolResult, UserMessage
from bosal.core.errors import BosalError
from bosal.core.messages import Text, ToolCall
from bosal.core.text import clip
from bosal.shell.capture import MODEL_BYTES
from bosal.testing.context_replay.fixture import Fact, Fixture, Item, Recovery

_ARTIFACT = re.compile(r"handle (a[0-9a-f]{12})\b")
_MORE = re.compile(r"\n\[For more, use offset=(\d+)\.\]$")
_NUMBER = re.compile(r"\n\d+\+\t|(?<=\n)\d+\t")
_PAGE_LINES = 200


Policy = Callable[[Window, int], Compaction]
"""Makes a window fit a limit."""


def production(window: Window, limit: int) -> Compaction:
    """An outline stands in for the model's summary."""
    plan = compaction.plan(window, limit)
    summary = summaries.outline(plan.earlier_summary, plan.to_summarise, plan.summary_tokens)
    return compaction.finish(plan, "auto", summary)


class Sent(NamedTuple):
    text: str
    tokens: int
    limit: int
    items: frozenset[str]
    """The ids of those that came before it."""


class Replay:
    def __init__(self, fixture: Fixture, policy: Policy = production) -> None:
        """Raises NoRoom."""
        told = "\n\n".join(item.content for item in fixture.items if item.kind == "instructions")
        self.log: list[Entry] = [Prefix({"role": ROLE, "instructions": told}, (), at=0.0)]
        self.window = Window(self.log, usable(fixture.window))
        self.requests: list[Sent] = []
        self.entries: dict[str, Entry] = {}
        """By item. Of one that repeats, the first."""
        self.artifacts: dict[str, str] = {}
        self._policy = policy
        self._limit = usable(fixture.window)
        self._model = "first"
        self._played: set[str] = set()
        for item in fixture.items:
            for _ in range(item.repeat):
                self._play(item)
                self._played.add(item.id)
        self._ask()

    def _play(self, item: Item) -> None:
        if item.kind == "user":
            self.entries.setdefault(item.id, self._add(UserMessage(item.content)))
        elif item.kind == "reply":
            self._ask()
            self.entries.setdefault(item.id, self._add(Reply(self._model, (Text(item.content),), usage=item.usage)))
        elif item.kind == "tool":
            self._ask()
            call = ToolCall(f"call_{len(self.log)}", item.tool, json.dumps(item.arguments))
            self._add(Reply(self._model, (call,), usage=item.usage))
            result = ToolResult(
                call.id, call.name, "failed" if item.failed else "ok", self._output(item), item.arguments
            )
            self.entries.setdefault(item.id, self._add(result))
        elif item.kind == "model_switch" and item.window:
            self._model, self._limit = item.id, usable(item.window)
            self.window = Window(self.log, self._limit)

    def _output(self, item: Item) -> str:
        if not item.artifact:
            return item.content
        name = f"a{len(self.log):012x}"
        if item.artifact == "stored":
            self.artifacts[name] = item.content
        pointer = f"[The whole output is stored. To page or search it, use recall with handle {name}.]"
        return f"{clip(item.content, MODEL_BYTES)}\n{pointer}"

    def _add(self, entry: Entry) -> Entry:
        entry = replace(entry, at=float(len(self.log)))  # Handles come from times, and must not vary between runs.
        self.log.append(entry)
        if isinstance(entry, Compaction):
            self.window = Window([entry], self._limit)
        else:
            self.window.add(entry)
        return entry

    def _ask(self) -> None:
        if self.window.is_over:
            self._add(self._policy(self.window, self._limit))
        request = self.window.request()
        text = "\n".join([request.system, *map(text_of, request.messages)])
        self.requests.append(Sent(text, self.window.size, self._limit, frozenset(self._played)))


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
