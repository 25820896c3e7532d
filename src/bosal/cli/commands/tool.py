"""`bosal tool`: one call through the dispatcher, with no model."""

import json
from argparse import Namespace
from contextlib import suppress

import anyio

from bosal.cli import status
from bosal.cli.output import show, show_json, show_table, tell, warn
from bosal.cli.parser import TOOL_FLAGS, Parser, overrides
from bosal.cli.signals import Stops
from bosal.cli.stdin import read_all
from bosal.config.setup import Setup
from bosal.core.entries import Stage, ToolResult
from bosal.core.errors import UsageError
from bosal.core.events import Answer, Event, Notice, Question
from bosal.core.messages import Json, ToolCall, ToolSpec
from bosal.core.text import clean, json_object, nearest
from bosal.dispatch.dispatcher import Dispatcher
from bosal.session.loading import load_setup
from bosal.session.toolbox import open_toolbox

_CALL_ID = "call"


def add_arguments(parser: Parser) -> None:
    parser.add_argument("name", metavar="NAME", nargs="?", help="without it, list the tools")
    parser.add_argument(
        "arguments", metavar="ARGUMENT", nargs="*", help="one JSON object, - for stdin, or KEY=VALUE pairs"
    )
    parser.add_argument("--yes", action="store_true", help="approve the call if it would ask")
    parser.add_argument("--debug", action="store_true", help="show each stage on stderr")
    parser.add_settings(*TOOL_FLAGS)
    parser.add_trust()
    parser.add_json()


def run(options: Namespace) -> int:
    setup = load_setup(overrides(options), trusting=options.trust)
    return anyio.run(_run, setup, options, _arguments(options.arguments))


def _arguments(words: list[str]) -> Json:
    if words == ["-"] or (len(words) == 1 and words[0].lstrip().startswith("{")):
        try:
            return json_object(read_all() if words == ["-"] else words[0])
        except ValueError as error:
            raise UsageError(f"The arguments are not one JSON object: {error}.") from error
    pairs = [clean(word).partition("=") for word in words]
    for name, equals, _ in pairs:
        if not equals:
            raise UsageError(f"{name!r} is not KEY=VALUE. Write, for example: bosal tool read path=README.md")
    return {name: value for name, _, value in pairs}


def _typed(arguments: Json, schema: Json) -> Json:
    """KEY=VALUE gives only text, and a server will not take "5" for 5."""

    def takes_text(field: Json) -> bool:
        return any(map(takes_text, field["anyOf"])) if "anyOf" in field else "string" in field.get("type", "string")

    typed = dict(arguments)
    for name, value in arguments.items():
        if isinstance(value, str) and not takes_text(schema["properties"].get(name, {})):
            with suppress(ValueError):
                typed[name] = json.loads(value)
    return typed


async def _run(setup: Setup, options: Namespace, arguments: Json) -> int:
    results: list[ToolResult] = []

    def listen(event: Event) -> None:
        if isinstance(event, Stage) and options.debug and event.call_id == _CALL_ID:
            tell(f"{event.name:<11}{event.verdict:<12}{event.duration_ms:.2f} ms")
        elif isinstance(event, Notice):
            tell(f"bosal: {event.text}")
        elif isinstance(event, ToolResult):
            results.append(event)

    async def approve(question: Question) -> Answer:
        if not options.yes:
            tell(f"bosal: {question.reason} Add --yes to approve this call.")
        return Answer(options.yes)

    warn(*setup.config.warnings)
    with Stops().caught() as stops:
        async with open_toolbox(setup, listen) as toolbox:
            with stops.scope():
                if options.name is None or options.name.startswith("mcp_"):
                    await toolbox.servers.ready(patient=True)
            if stops.status:
                return stops.status
            specs = {tool.name: tool.spec() for tool in toolbox.dispatcher.registry.all()}
            if options.name is None:
                _list(tuple(specs.values()), as_json=options.json)
                return 0
            if options.name not in (names := list(specs)):
                raise UsageError(
                    f"There is no tool {options.name!r}.{nearest(options.name, names)} `bosal tool` lists them."
                )
            toolbox.gate.approver = approve
            if options.name.startswith("mcp__"):
                arguments = _typed(arguments, specs[options.name].parameters)
            with stops.scope():
                await _call(toolbox.dispatcher, options.name, arguments)
    (show_json if options.json else _show)(results[-1])
    return stops.status or (0 if results[-1].status == "ok" else status.FAILED)


async def _call(dispatcher: Dispatcher, name: str, arguments: Json) -> None:
    calls = [ToolCall(_CALL_ID, name, json.dumps(arguments))]
    if name == "write":  # It replaces only a file that has been read, and this run has read nothing yet.
        calls.insert(0, ToolCall("look", "read", json.dumps({"path": arguments.get("path"), "limit": 1})))
    await dispatcher.dispatch(calls)


def _show(result: ToolResult) -> None:
    show("\n".join(filter(None, (result.for_model, result.diff))))


def _list(specs: tuple[ToolSpec, ...], *, as_json: bool) -> None:
    def signature(schema: Json) -> str:
        return " ".join(name if name in schema.get("required", ()) else f"[{name}]" for name in schema["properties"])

    if as_json:
        show_json(specs)
    else:
        show_table([[spec.name, signature(spec.parameters)] for spec in specs])
