"""Making of a call what it clearly means, since models bring other agents' names and habits with them.

Whatever is not understood here stays as it was sent, for the tool to refuse by name.
"""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from bosal.core.errors import ToolError
from bosal.core.messages import Json
from bosal.core.text import shallow
from bosal.dispatch.contract import ALIASES, SchemaTool, Tool

_LABELS = ("description", "explanation", "justification")
"""Other agents show these to the user, and they change nothing."""
_TYPES = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object", type(None): "null"}


def tool_name(written: str, names: Collection[str]) -> str:
    """The one of `names` that is meant. Failing that, the name as it was written."""
    if written in names:
        return written
    # gpt-oss writes `functions.read<|channel|>commentary`, and some servers pass a part of that on.
    bare = written.partition("<|")[0].strip().removeprefix("functions.")
    if bare in names:
        return bare
    meant = [name for name in names if name.lower() == bare.lower()]
    if not meant and bare.lower() not in ALIASES:  # A tool that was taken away has no other stand in for it.
        meant = [name for name in names if _folded(bare) in _other_names(name)]
    return meant[0] if len(meant) == 1 else written


def _other_names(tool: str) -> list[str]:
    known_as = ALIASES.get(tool, Tool.known_as)
    return [_folded(name) for name in (known_as.claude, known_as.matched_by, *known_as.called) if name]


def repaired(tool: Tool[Any], written: Json) -> tuple[Json, str]:
    """The arguments to run with, and what the model should be told of them. Raises ToolError."""
    schema, known_as = tool.spec().parameters, ALIASES.get(tool.name, tool.known_as)
    real, arguments = schema.get("properties", {}), written
    if not schema.get("additionalProperties"):  # Otherwise every name is a real one.
        others = {name: (known_as.claude_arguments.get(name, name), *known_as.arguments.get(name, ())) for name in real}
        arguments = renamed(arguments, others)
    if not isinstance(tool, SchemaTool):  # Only of its own tools does bosal know what changes nothing.
        arguments = {
            name: value
            for name, value in arguments.items()
            if name in real or not (name in (*_LABELS, *known_as.labels) or (name, value) in known_as.implied)
        }
    arguments = _typed(arguments, schema)
    remark = tool.repair(arguments)
    return arguments, remark


def renamed(written: Json, others: Mapping[str, tuple[str, ...]]) -> Json:
    """`others` has each real name, with any other names for it. Raises ToolError."""
    result: Json = {}
    sent_as: dict[str, str] = {}
    for sent, value in written.items():
        name = sent if sent in others else _argument_name(sent, others)
        if result.get(name) is None:
            result[name], sent_as[name] = value, sent
        elif value is not None and value != result[name]:
            raise differing(sent_as[name], sent, name)
    return result


def differing(first: str, second: str, real: str) -> ToolError:
    return ToolError(
        f"Wrong arguments: `{first}` and `{second}` are one argument, and they differ. Give only `{real}`."
    )


def _argument_name(sent: str, others: Mapping[str, tuple[str, ...]]) -> str:
    folded = _folded(sent)
    meant = [name for name in others if _folded(name) == folded]
    meant = meant or [name for name, each in others.items() if folded in map(_folded, each)]
    return meant[0] if len(meant) == 1 else sent


def _folded(name: str) -> str:
    """So that `filePath` is `file_path`."""
    return re.sub(r"(?<=.)[_-]", "", name).lower()


def _typed(value: Any, schema: Any) -> Any:
    """A string is decoded where the schema rules one out and takes what it holds. Lists and objects are copied."""
    forms = _forms(schema)
    kinds = {kind for form in forms for kind in _kinds(form)}
    if isinstance(value, str) and not kinds & {"string", "any"}:
        value = decoded(value, kinds | {"integer"} if "number" in kinds else kinds)
    fitting = [form for form in forms if {_TYPES.get(type(value)), "any"} & _kinds(form)]
    form = fitting[0] if len(fitting) == 1 else {}
    if isinstance(value, list):
        return [_typed(each, form.get("items")) for each in value]
    if isinstance(value, dict):
        properties, rest = form.get("properties", {}), form.get("additionalProperties")
        return {name: _typed(each, properties.get(name, rest)) for name, each in value.items()}
    return value


def _forms(schema: Any) -> list[Json]:
    if not isinstance(schema, dict):
        return [{}]
    choices = [] if "type" in schema else schema.get("anyOf", [])
    return [form for each in choices for form in _forms(each)] or [schema]


def _kinds(form: Json) -> set[str]:
    kind = form.get("type") or [_TYPES.get(type(each), "string") for each in form.get("enum", ())] or "any"
    return {kind} if isinstance(kind, str) else set(kind)


def decoded(text: str, kinds: Collection[str]) -> Any:
    """The JSON in a string, if that is of one of these types. Otherwise the string."""
    with suppress(ValueError, RecursionError):
        value = shallow(msgspec.json.decode(text.lower() if text in ("True", "False") else text))
        if _TYPES.get(type(value)) in kinds:
            return value
    return text
