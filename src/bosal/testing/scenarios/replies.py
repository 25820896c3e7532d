"""The model's part of a scenario, which is also all that `bosal fake` needs."""

import json
import re
from pathlib import Path

from bosal.core.messages import Usage
from bosal.core.text import nearest
from bosal.testing.scenarios.nodes import Mistake, Value, documents
from bosal.testing.script import Call, Refuse, Say, Step

_KEYS = ("text", "reasoning", "calls", "usage", "fault", "error")
"""Any other key of a reply is a tool's name."""
_TOOL = re.compile(r"[A-Za-z0-9_.-]+")


def parse_script(source: str, path: Path) -> list[Step]:
    """A list of replies, or scenarios, of which only the replies count."""
    steps: list[Step] = []
    for value in documents(source, path, "A script"):
        listed = [each for key, each in value.pairs() if key.text().lower() == "replies"] if value.is_mapping else []
        if not listed and not value.is_list:
            value.fail("A script is a list of replies, each on a line that starts with `- `; or a scenario.")
        steps += map(read_reply, (listed or [value])[0].items("A reply"))
    if not steps:
        raise Mistake(f"{path}:1: There is no reply in this file.")
    return steps


def read_reply(value: Value) -> Step:
    if not value.is_mapping:
        return Say(value.text(), metered=True)
    fields: dict[str, Value] = {}
    calls: list[Call] = []
    for key, each in value.pairs():
        name = key.text()
        if name.lower() == "calls":
            calls += [_call(*pair) for listed in each.items("A call") for pair in listed.pairs()]
        elif name.lower() in _KEYS:
            if fields.setdefault(name.lower(), each) is not each:
                key.fail(f"{name} is there twice.")
        elif each.is_mapping:
            calls.append(_call(key, each))
        else:
            hint = nearest(name, [*_KEYS]) or " If the whole reply is text, put it in quotes."
            key.fail(f"{name!r} is no key of a reply, and a call needs its arguments: `read: {{path: a}}`.{hint}")
    if "error" in fields:
        if calls or len(fields) > 1:
            value.fail("A reply with `error` is an HTTP error, and has nothing else.")
        return _refusal(fields["error"])
    return _say(fields, calls)


def _say(fields: dict[str, Value], calls: list[Call]) -> Say:
    text, reasoning = (fields[name].text() if name in fields else "" for name in ("text", "reasoning"))
    fault = fields["fault"].choice(("cut", "stall", "error", "length")) if "fault" in fields else None
    counts = fields["usage"].fields("input", "output", needs=("input", "output")) if "usage" in fields else {}
    usage = Usage(counts["input"].whole(), counts["output"].whole()) if counts else Usage()
    broken = None if fault == "length" else fault
    return Say(text, calls, reasoning, usage, length=fault == "length", fault=broken, metered=not counts)  # type: ignore[arg-type]


def _call(name: Value, arguments: Value) -> Call:
    """Arguments that are text go as they are, so that they can be broken."""
    if not _TOOL.fullmatch(name.text()):
        name.fail(f"{name.text()!r} cannot be a tool's name. If the whole reply is text, put it in quotes.")
    if arguments.is_mapping:
        return Call(name.text(), json.dumps(arguments.json(), ensure_ascii=False))
    return Call(name.text(), arguments.text())


def _refusal(value: Value) -> Refuse:
    if not value.is_mapping:
        return Refuse(value.whole(400, 599))
    fields = value.fields("status", "message", "code", "retry_after", needs=["status"])
    texts = {name: fields[name].text() for name in ("message", "code") if name in fields}
    headers = {"retry-after": f"{fields['retry_after'].number():g}"} if "retry_after" in fields else {}
    return Refuse(fields["status"].whole(400, 599), headers=headers, **texts)
