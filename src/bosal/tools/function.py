"""A program's own function, as a tool."""

import asyncio
import dataclasses
import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from functools import partial
from pathlib import PurePath
from typing import Any, get_type_hints

import anyio
import msgspec

from bosal.core.errors import ToolError, UsageError
from bosal.core.messages import Json
from bosal.dispatch.contract import Arguments, Freeform, Output, Progress, SchemaTool, Uses, wrong_arguments


def require(name: str, value: object, kind: Any, wanted: str) -> None:
    """For a program's arguments, where "false" would otherwise count as true."""
    if not isinstance(value, kind):
        raise UsageError(f"`{name}` must be {wanted}, and is {type(value).__name__}.")


class Tool:
    """A function for the model to call. Its annotations give the arguments, and its docstring the description.

    It returns text, or anything that JSON can hold. If it raises, the model is told, and the turn goes on.
    """

    def __init__(
        self, function: Callable[..., Any], *, name: str = "", description: str = "", read_only: bool = False
    ) -> None:
        self.function = function
        self.name: str = name or getattr(_inner(function), "__name__", "")
        self.description = description or inspect.getdoc(_inner(function)) or ""
        self.read_only = read_only
        if not re.fullmatch(r"[A-Za-z_][\w-]{0,63}", self.name, re.ASCII):
            raise UsageError(f"{self.name!r} cannot name a tool. Give `name` up to 64 letters, digits, - and _.")
        require("read_only", read_only, int | None, "True or False")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise UsageError(f"{self.name} yields, so a call would not run it. A tool must return its result.")


class FunctionTool(SchemaTool):
    """Its arguments stay JSON until it runs, since hooks, questions and the cache must be able to write them."""

    def __init__(self, tool: Tool) -> None:
        self.name, self.description, self.read_only = tool.name, tool.description, tool.read_only
        self._function = tool.function
        try:
            self._typed = _arguments(tool.function)
            self.schema = _schema(self._typed)
        except (TypeError, NameError) as error:
            raise UsageError(f"The arguments of {tool.name} cannot be described to a model: {error}") from error

    def parse(self, arguments: Json) -> Freeform:
        self._converted(arguments)
        return Freeform(arguments)

    def _converted(self, arguments: Json) -> Arguments:
        convert: Callable[[Json], Arguments] = partial(msgspec.convert, type=self._typed, strict=False, dec_hook=_path)
        with suppress(msgspec.ValidationError):  # A null can be a value. Where it cannot, it is an argument left out.
            return convert(arguments)
        try:
            return convert({name: value for name, value in arguments.items() if value is not None})
        except msgspec.ValidationError as error:
            raise wrong_arguments(self.name, self._typed, error) from error

    def access(self, args: Freeform) -> Uses:
        """Whoever added the tool means it to run, so only the two cautious modes hold it back."""
        return Uses("Tool", self.name, "none" if self.read_only else "edits", "Changes need approval in ask mode.")

    async def run(self, args: Freeform, progress: Progress) -> Output:
        call = partial(self._function, **msgspec.structs.asdict(self._converted(args.values)))
        try:
            value = call() if inspect.iscoroutinefunction(call) else await anyio.to_thread.run_sync(call)
            value = await value if inspect.isawaitable(value) else value
        except asyncio.CancelledError as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise ToolError("CancelledError: something that it waited for was cancelled.") from error
        except Exception as error:
            raise ToolError(f"{type(error).__name__}: {error}") from error
        return Output(value if isinstance(value, str) else msgspec.json.encode(value, enc_hook=str).decode())


def _inner(function: Callable[..., Any]) -> Callable[..., Any]:
    return _inner(function.func) if isinstance(function, partial) else function


def _arguments(function: Callable[..., Any]) -> type[Arguments]:
    inner = _inner(function)
    annotated = inner if inspect.isroutine(inner) or inspect.isclass(inner) else type(inner).__call__
    hints = get_type_hints(annotated, include_extras=True)
    bound = function.keywords if isinstance(function, partial) else {}  # Python would let the model override these.
    fields: list[Any] = []
    for name, each in inspect.signature(function).parameters.items():
        if name in bound:
            continue
        if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            raise TypeError(f"`{each}` cannot be given by name.")
        kind = hints.get(name, Any if each.annotation is each.empty else each.annotation)
        default: Any = msgspec.NODEFAULT if each.default is each.empty else each.default
        if isinstance(default, list | dict | set | PurePath) or dataclasses.is_dataclass(default):
            default = msgspec.field(default_factory=partial(deepcopy, default))
        fields.append((name, kind, default))
    made: Any = msgspec.defstruct("Arguments", fields, bases=(Arguments,), kw_only=True, frozen=True)
    return made  # type: ignore[no-any-return]


def _schema(arguments: type[Arguments]) -> Json:
    """Providers want the object itself at the top, not a reference to it."""
    schema = msgspec.json.schema(arguments, schema_hook=_path_schema)
    definitions = schema["$defs"]
    top = definitions.pop(schema["$ref"].rpartition("/")[2])
    kept = {key: top[key] for key in ("type", "properties", "required")}
    return kept | ({"$defs": definitions} if definitions else {})


def _path_schema(kind: type) -> Json:
    if not issubclass(kind, PurePath):
        raise TypeError(
            f"{kind.__name__} is not made of JSON. Use a dataclass or a TypedDict, or bind it with partial."
        )
    return {"type": "string"}


def _path(kind: type, value: Any) -> Any:
    return kind(value)
