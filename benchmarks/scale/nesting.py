"""JSON and Markdown that are nested deeply, and Markdown blocks that never close."""

from collections.abc import Callable
from functools import partial

from benchmarks.scale.bulk import shown
from benchmarks.scale.trial import Case, Trial, expect
from bosal.testing.script import Call, Raw

_PARSED = 700
"""Deep enough to overflow a recursion in Python, and yet not too deep for the parsers."""


def _nested(depth: int) -> str:
    return '{"a":' * depth + "1" + "}" * depth


def arguments(trial: Trial, depth: int) -> str:
    trial.environ["BOSAL_CONTEXT_WINDOW"] = "1000000"
    for each in (_PARSED, depth):
        expect("nested", trial.call(Call("read", f'{{"path": {_nested(each)}}}')))
    return "Refused; the model is told why"


def event(trial: Trial, depth: int) -> str:
    trial.fake.play(Raw([f'data: {{"choices": [{{"delta": {{"content": {_nested(depth)}}}}}]}}\n\n'.encode()]))
    expect("nested", trial.bosal("run", "Go", status=1))
    return "Refused, with the cause"


def config(name: str, text: Callable[[int], str], trial: Trial, depth: int) -> str:
    (file := trial.project / name).parent.mkdir(exist_ok=True)
    file.write_text(text(depth))
    expect("nested", trial.bosal("run", "--trust", "Go", status=2))
    return "Refused, with the cause"


def markdown(text: Callable[[int], str], trial: Trial, size: int) -> str:
    return shown(trial, text(size))


_DEEP: dict[str, Callable[[int], str]] = {
    "quotes": lambda depth: "> " * depth + "deep",
    "lists": lambda depth: "- " * depth + "deep",
    "brackets": lambda depth: "[" * depth + "deep" + "](x)" * depth,
    "emphasis": lambda depth: "*a **b " * (depth // 2) + "deep" + " b** a*" * (depth // 2),
}
_LONG: dict[str, Callable[[int], str]] = {
    "table": lambda lines: "| a | b |\n|---|---|\n" + "| one **cell** | `another` |\n" * lines,
    "items": lambda lines: "- an item with **some** `style`\n" * lines,
    "code": lambda lines: "```python\n" + "total = measure(items, 12)\n" * lines + "```",
    "blocks": lambda lines: "A paragraph with **some** `style`.\n\n" * (lines // 2),
}
CASES = {
    "json-arguments": Case(100_000, "levels", arguments),
    "json-event": Case(100_000, "levels", event),
    "json-settings": Case(100_000, "levels", partial(config, ".claude/settings.json", _nested)),
    "json-toml": Case(100_000, "levels", partial(config, ".bosal/config.toml", lambda n: f"a = {'[' * n}{']' * n}")),
    **{f"markdown-{name}": Case(100_000, "levels", partial(markdown, text)) for name, text in _DEEP.items()},
    **{f"markdown-{name}": Case(100_000, "lines", partial(markdown, text)) for name, text in _LONG.items()},
}
