"""A run against its scenario's expectations. It takes values and returns values."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import starmap
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from bosal.core.encoding import read_text
from bosal.core.entries import TurnEnd
from bosal.core.events import Notice
from bosal.core.text import count, strip_escapes
from bosal.testing.scenarios import matching
from bosal.testing.scenarios import model as expect
from bosal.testing.scenarios.model import Match, Scenario
from bosal.testing.scenarios.record import Exchange, Problem, Result

_BROKEN_HOOK = re.compile(
    r"The \w+ hook `.*` (exited with|was ended by|timed out|could not start|gave a reply that|left \")"
    r"|A hook's updatedInput|.*: hooks\b.* It will not run\.$",
    re.DOTALL,
)
_LINE_NUMBER = re.compile(r"^\d+(?:\t|: )(.*)\n?", re.MULTILINE)

Content = bytes | dict[str, bytes] | None
"""A file's bytes, a digest of each file in a folder, or nothing."""


class Checked(Struct, frozen=True):
    status: int | None
    output: str


class Facts(Struct, frozen=True):
    run: Result
    ends: Sequence[TurnEnd]
    """One for each prompt."""
    told: Sequence[str]
    before: Mapping[str, Content]
    after: Mapping[str, Content]
    checks: Mapping[str, Checked]
    switched: Collection[Path]
    """The files that have become executable, or have ceased to be."""


def unmet(scenario: Scenario, facts: Facts, mask: Callable[[str], str]) -> Iterator[Problem]:
    """Files are judged as they are, but a report ends up in CI's logs, so its excerpts are cut from masked ones."""
    for each in scenario.expect:
        expected, actual = _compare(each, facts)
        if not actual:
            continue
        if isinstance(each, expect.FileHas | expect.Absent | expect.Unchanged):
            before, after = ({each.path: _masked(side[each.path], mask)} for side in (facts.before, facts.after))
            actual = _compare(each, replace(facts, before=before, after=after))[1] or "The difference is in a secret."
        yield Problem(expected, mask(actual), each.line or scenario.line)


def _masked(content: Content, mask: Callable[[str], str]) -> Content:
    text = read_text(content) if isinstance(content, bytes) else None
    return content if text is None or (masked := mask(text)) == text else masked.encode(errors="replace")


def unforeseen(scenario: Scenario, facts: Facts) -> Iterator[Problem]:
    """What would let a scenario pass for the wrong reason, unless it says that it expects just that."""
    shown = [each.match for each in scenario.expect if isinstance(each, expect.Shown)]
    for text in dict.fromkeys(each.text for each in facts.run.moments if isinstance(each, Notice)):
        if _BROKEN_HOOK.match(text) and not any(_names(match, text) for match in shown):
            yield Problem("every hook works", text, scenario.line)
    called = [each for each in scenario.expect if isinstance(each, expect.Called)]
    for call in facts.run.calls:
        understood = call.status != "failed" or any(stage.name == "hooks" for stage in call.stages)
        if call.facts.failure == "fenced":
            yield Problem("no call gets out of the copy", f"{call.name}: {call.text}", scenario.line)
        elif not understood and not any(matching.fits(each, call) for each in called):
            yield Problem("every scripted call can be made", matching.summary(call), scenario.line)


def unfinished(scenario: Scenario, facts: Facts) -> Iterator[Problem]:
    if not any(isinstance(each, expect.Ended) for each in scenario.expect):
        expected, actual = _ended((), facts.ends)
        if actual:
            yield Problem(expected, f"{actual}\nIf that is right, expect it with `outcome`.", scenario.line)


def _names(match: Match, text: str) -> bool:
    found = match.matches is not None and re.search(match.matches, text, re.MULTILINE)
    return bool(found) or match.equals == text or any(each in text for each in match.contains)


def _compare(expectation: expect.Expectation, facts: Facts) -> tuple[str, str]:
    """What is expected, in words; and what happened instead, or "" if it holds."""
    run = facts.run
    match expectation:
        case expect.FileHas(path, match):
            return _file(path, match, facts.after[path])
        case expect.Absent(path):
            return f"{path} does not exist", "" if facts.after[path] is None else _content(facts.after[path])
        case expect.Unchanged(path):
            return f"{path} is unchanged", _change(facts.before[path], facts.after[path]) or _modes(path, facts)
        case expect.Called():
            met = any(matching.fits(expectation, each) for each in run.calls)
            return matching.describe_call(expectation), "" if met else matching.call_evidence(expectation, run.calls)
        case expect.Told(match):
            return _text("what the model is told", match, _with_plain_lines(facts.told), "The model was sent nothing.")
        case expect.Answered(match):
            return _text("the answer", match, [run.answer])
        case expect.Shown(match):
            texts = [each.text for each in run.moments if isinstance(each, Notice)]
            texts += [each.message for each in facts.ends if each.message]
            return _text("what the user is shown", match, texts, "The user was shown no notice.")
        case expect.Asked(match):
            texts = [each.question for each in run.moments if isinstance(each, Exchange)]
            return _text("what the user is asked", match, texts, "The user was asked nothing.")
        case expect.Ended(outcomes):
            return _ended(outcomes, facts.ends)
        case expect.Within():
            return _budget(expectation, run)
        case expect.Check(command):
            return f"`{command}` succeeds", _check(facts.checks[command])
    raise TypeError(expectation)


def _with_plain_lines(told: Sequence[str]) -> list[str]:
    """`read` numbers each line, which would let any text with a line break slip past `not_told`."""
    return [*(_LINE_NUMBER.sub(r"\1\n", each) for each in told if _LINE_NUMBER.search(each)), *told]


def _text(subject: str, match: Match, texts: Sequence[str], if_none: str = "") -> tuple[str, str]:
    actual = "" if matching.holds(match, *texts) else matching.evidence(match, *texts) or if_none
    return f"{subject} {matching.describe(match)}", actual


def _file(path: str, match: Match, content: Content) -> tuple[str, str]:
    expected = f"{path} {matching.describe(match) or 'exists'}"
    if content is not None and match == Match():
        return expected, ""
    text = read_text(content) if isinstance(content, bytes) else None
    return (expected, _content(content)) if text is None else _text(path, match, [text])


def _content(content: Content) -> str:
    if content is None:
        return "There is no such file."
    if isinstance(content, dict):
        return f"It is a folder with {count(len(content), 'file')}."
    text = read_text(content)
    return f"It has {count(len(content), 'byte')}, not text." if text is None else matching.evidence(Match(), text)


def _change(before: Content, after: Content) -> str:
    if before is None:
        return "There was no such file to start with. For one that must not appear, use `absent`."
    if before == after:
        return ""
    if isinstance(before, dict) and isinstance(after, dict):
        changed = sorted(name for name in {*before, *after} if before.get(name) != after.get(name))
        return f"These changed: {', '.join(changed[:10])}{', …' if len(changed) > 10 else ''}"
    return "It was removed." if after is None else f"was {_content(before)}\nnow {_content(after)}"


def _modes(path: str, facts: Facts) -> str:
    names = sorted(str(each) for each in facts.switched if each.is_relative_to(path))
    return f"The executable bit changed on {', '.join(names[:10])}" if names else ""


def _ended(outcomes: Sequence[str], ends: Sequence[TurnEnd]) -> tuple[str, str]:
    wanted = [*["done"] * (len(ends) - len(outcomes)), *outcomes]
    for number, (outcome, end) in enumerate(zip(wanted, ends, strict=True), 1):
        if end.outcome != outcome:
            turn = f"turn {number}" if len(ends) > 1 else "the turn"
            return f"{turn} ends as {outcome}", f"{end.outcome}: {end.message}" if end.message else end.outcome
    return "", ""


def _budget(most: expect.Within, run: Result) -> tuple[str, str]:
    totals = run.totals
    cost = totals.cost if totals.requests else 0
    spent = {"requests": totals.requests, "calls": len(run.calls), "tokens": totals.usage.total, "cost": cost}
    limits = {name: limit for name in spent if (limit := getattr(most, name)) is not None}
    over = {name: used for name in limits if (used := spent[name]) is None or used > limits[name]}
    return f"at most {', '.join(starmap(_amount, limits.items()))}", ", ".join(starmap(_amount, over.items()))


def _amount(name: str, amount: float | None) -> str:
    if amount is None:
        return "an unknown cost"
    return f"${amount:g}" if name == "cost" else count(int(amount), name.removesuffix("s"))


def _check(checked: Checked) -> str:
    if checked.status == 0:
        return ""
    head = [] if checked.status is None else [f"It exited with code {checked.status}."]
    return "\n".join([*head, *strip_escapes(checked.output[-4000:]).strip().splitlines()[-20:]])
