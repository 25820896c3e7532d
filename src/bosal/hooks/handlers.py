"""Reading the `hooks` value of a settings file. A wrong entry is named and left out, and the rest stay."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from bosal.config.providers import Seconds
from bosal.core.errors import UsageError
from bosal.core.text import nearest, one_line
from bosal.hooks.conditions import Condition
from bosal.hooks.tools import NAMES, names_of

TOOL_EVENTS = ("PreToolUse", "PermissionRequest", "PostToolUse", "PostToolUseFailure")
_SESSION_EVENTS = ("SessionStart", "UserPromptSubmit", "Stop", "SubagentStop", "Notification", "SessionEnd")
EVENTS = (*TOOL_EVENTS, *_SESSION_EVENTS, "PreCompact", "PostCompact")
_WITHOUT_MATCHER = ("UserPromptSubmit", "Stop")
_TIMEOUT = 600.0
_TIMEOUTS = {"UserPromptSubmit": 30.0, "SessionEnd": 1.5}
_LONGEST_END = 60.0

T = TypeVar("T")


class Handler(Struct, frozen=True):
    event: str
    command: str
    args: tuple[str, ...] | None = None
    """If there are any, even none, the command is a program to run without a shell."""
    matcher: re.Pattern[str] | None = None
    condition: Condition | None = None
    timeout: float = _TIMEOUT
    background: bool = False
    strict: bool = False

    @property
    def label(self) -> str:
        return f"{self.event} hook `{one_line(' '.join((self.command, *(self.args or ()))), 80)}`"

    def matches(self, subject: str) -> bool:
        return self.matcher is None or bool(self.matcher.search(subject))


class _Group(Struct):
    hooks: list[Any]
    matcher: str = ""


class _Command(Struct, rename="camel"):
    command: Annotated[str, Meta(pattern=r"\S")]
    args: tuple[str, ...] | None = None
    timeout: Any = None
    condition: str = field(default="", name="if")
    background: bool = field(default=False, name="async")
    async_rewake: bool = False
    strict: bool | None = None
    on_failure: Literal["continue", "block"] | None = None


def read_handlers(files: Mapping[Path, Any], *, strict: bool = False) -> tuple[list[Handler], list[str]]:
    """The handlers that will run, and a line about each entry that will not."""
    readers = [_Reader(path, strict) for path in files]
    handlers = [handler for reader in readers for handler in reader.read(files[reader.path])]
    return handlers, [problem for reader in readers for problem in reader.problems]


class _Reader:
    def __init__(self, path: Path, strict: bool) -> None:
        self.path = path
        self.problems: list[str] = []
        self._strict = strict
        self._unsupported: list[str] = []

    def read(self, value: Any) -> Iterator[Handler]:
        for event, groups in (self._checked(value or {}, dict[str, Any], "hooks") or {}).items():
            if event in EVENTS:
                for at, group in enumerate(self._checked(groups, list[Any], f"hooks.{event}") or ()):
                    yield from self._group(event, group, f"hooks.{event}[{at}]")
            elif isinstance(groups, list | dict) and groups:
                self._unknown(event)
        if self._unsupported:
            names = ", ".join(self._unsupported)
            self.problems.append(f"{self.path}: bosal has no such event or type, so these hooks never run: {names}.")

    def _unknown(self, event: str) -> None:
        # Claude Code's other events are near to these in spelling too, but not in length.
        hint = nearest(event, [each for each in EVENTS if abs(len(each) - len(event)) <= 2])
        if hint:
            self._report(f"hooks.{event}", f"There is no such event.{hint} It will not run")
        else:
            self._unsupported.append(f"hooks.{event}")

    def _group(self, event: str, value: Any, key: str) -> Iterator[Handler]:
        if (group := self._checked(value, _Group, key)) is None:
            return
        try:
            matcher = None if event in _WITHOUT_MATCHER else _matcher(group.matcher.strip())
        except (re.error, OverflowError) as error:
            self._report(f"{key}.matcher", f"Not a regular expression: {error}. It will not run")
            return
        if event in TOOL_EVENTS and matcher and not any(map(matcher.search, NAMES.values())):
            for own in (each for each in NAMES if matcher.fullmatch(each) and each not in names_of(each)):
                self._report(f"{key}.matcher", f"Hooks know the {own} tool as {NAMES[own]}, so this misses it")
        for at, each in enumerate(group.hooks):
            if handler := self._handler(event, matcher, each, f"{key}.hooks[{at}]"):
                yield handler

    def _handler(self, event: str, matcher: re.Pattern[str] | None, value: Any, key: str) -> Handler | None:
        if isinstance(value, dict) and str(value.get("type") or "command").strip().lower() != "command":
            self._unsupported.append(f"{key} (type {value['type']})")
            return None
        if (given := self._checked(value, _Command, key)) is None:
            return None
        if given.condition and event not in TOOL_EVENTS:
            self._report(f"{key}.if", f"{event} has no tool call to test. It will not run")
            return None
        ending = event == "SessionEnd"
        timeout = self._timeout(given.timeout, _TIMEOUTS.get(event, _TIMEOUT), f"{key}.timeout")
        strict = given.on_failure == "block" if given.on_failure else self._strict
        return Handler(
            event,
            given.command,
            given.args,
            matcher,
            self._condition(given.condition, f"{key}.if"),
            min(timeout, _LONGEST_END) if ending else timeout,
            background=(given.background or given.async_rewake) and not ending,
            strict=strict if given.strict is None else given.strict,
        )

    def _timeout(self, value: Any, default: float, key: str) -> float:
        try:
            return default if value is None else float(msgspec.convert(value, Seconds, strict=False))
        except msgspec.ValidationError as error:
            self._report(key, f"{error}. The hook runs, with {default:g} s")
            return default

    def _condition(self, text: str, key: str) -> Condition | None:
        try:
            return Condition.parse(text) if text else None
        except UsageError as error:
            self._report(key, f"{error} Until then, the hook runs whenever its matcher fits")
            return None

    def _checked(self, value: Any, shape: type[T], key: str) -> T | None:
        if isinstance(value, dict):
            value = {name: each for name, each in value.items() if each is not None}
        try:
            return msgspec.convert(value, shape, strict=False)
        except msgspec.ValidationError as error:
            problem, _, place = str(error).partition(" - at `$")
            self._report(key + place.rstrip("`"), f"{problem}. It will not run")
            return None

    def _report(self, key: str, problem: str) -> None:
        self.problems.append(f"{self.path}: {key}: {problem}.")


def _matcher(text: str) -> re.Pattern[str] | None:
    if text in ("", "*"):
        return None
    if re.fullmatch(r"[\w\- ,|]+", text):
        return re.compile(f"^(?:{'|'.join(name.strip() for name in re.split('[,|]', text))})$")
    return re.compile(re.sub(r"\(\?<(?=\w)", "(?P<", text))  # JavaScript names a group without the P.
