"""A program's own function, as a tool."""

import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import Any, get_type_hints

import anyio
import msgspec

from bosal.core.errors import ToolError, UsageError
from bosal.core.messages import Json, Mode, ToolSpec
from bosal.dispatch import contract
from bosal.dispatch.contract import Arguments, Output, Progress, Uses


class Tool:
    """A function for the model to call. Its annotations give the arguments, and its docstring the description.

    It returns text, or anything that JSON can hold. If it raises, the model is told, and the turn goes on.
    """

    def __init__(
        self, function: Callable[..., Any], *, name: str = "", description: str = "", read_only: bool = False
    ) -> None:
        self.function = function
        self.name: str = name or getattr(function, "__name__", "")
        self.description = description or inspect.getdoc(function) or ""
        self.read_only = read_only
        if not re.fullmatch(r"[A-Za-z_][\w-]{0,63}", self.name, re.ASCII):
            raise UsageError(f"{self.name!r} cannot name a tool. Give `name` up to 64 letters, digits, - and _.")


class FunctionTool(contract.Tool[Arguments]):
    def __init__(self, tool: Tool, mode: Callable[[], Mode]) -> None:
        self.name, self.description, self.read_only = tool.name, tool.description, tool.read_only
        self._function = tool.function
        self._mode = mode
        try:
            self.arguments = _arguments(tool.function)
            self._schema = _schema(self.arguments)
        except (TypeError, NameError) as error:
            raise UsageError(f"The arguments of {tool.name} cannot be described to a model: {error}") from error

    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self._schema)

    def parse(self, arguments: Json) -> Arguments:
        try:  # Here a null can be a value, where bosal's own tools take it for an argument left out.
            return msgspec.convert(arguments, self.arguments, strict=False)
        except msgspec.ValidationError:
            return super().parse(arguments)

    def access(self, args: Arguments) -> Uses:
        """Whoever added the tool means it to run, so only the two cautious modes hold it back."""
        careful = not self.read_only and self._mode() in ("plan", "ask")
        return Uses("Tool", self.name, "changes" if careful else "none", "Changes need approval in ask mode.")

    async def run(self, args: Arguments, progress: Progress) -> Output:
        call = partial(self._function, **msgspec.structs.asdict(args))
        try:
            value = call() if inspect.iscoroutinefunction(call) else await anyio.to_thread.run_sync(call)
            value = await value if inspect.isawaitable(value) else value
        except Exception as error:
            raise ToolError(f"{type(error).__name__}: {error}") from error
        return Output(value if isinstance(value, str) else msgspec.json.encode(value, enc_hook=str).decode())


def _arguments(function: Callable[..., Any]) -> type[Arguments]:
    hints = get_type_hints(function, include_extras=True) if inspect.isroutine(function) else {}
    fields: list[Any] = []
    for name, each in inspect.signature(function).parameters.items():
        if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            raise TypeError(f"`{each}` cannot be given by name.")
        kind = hints.get(name, Any if each.annotation is each.empty else each.annotation)
        fields.append((name, kind, msgspec.NODEFAULT if each.default is each.empty else each.default))
    made: Any = msgspec.defstruct("Arguments", fields, bases=(Arguments,), kw_only=True, frozen=True)
    return made  # type: ignore[no-any-return]


def _schema(arguments: type[Arguments]) -> Json:
    """Providers want the object itself at the top, not a reference to it."""
    schema = msgspec.json.schema(arguments)
    definitions = schema["$defs"]
    top = definitions.pop(schema["$ref"].rpartition("/")[2])
    kept = {key: top[key] for key in ("type", "properties", "required")}
    return kept | ({"$defs": definitions} if definitions else {})
