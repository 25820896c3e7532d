"""How a run's secrets are kept out of its log."""

import os
import re
from collections.abc import Iterable
from functools import partial

import anyio
from msgspec.structs import replace

from bosal.config.known_secrets import learn_file
from bosal.config.setup import Setup
from bosal.core.entries import Stage, ToolResult, UserMessage
from bosal.core.events import Emit, Event, Notice, ReasoningDelta, TextDelta
from bosal.core.facts import Noted
from bosal.dispatch.contract import Invocation, Runs
from bosal.secrets.events import masked
from bosal.secrets.files import format_of
from bosal.secrets.values import MARK
from bosal.workspace.secret_files import SecretFiles

_FOR_THE_MODEL = (
    f"Each {MARK}…] hides a secret; the real value is intact. In edit and write, copy the placeholder exactly "
    "to keep the value in that same file. It works nowhere else."
)
_FOR_THE_USER = (
    "A secret in your prompt was masked, so the model cannot see or use it. "
    "Put it in a variable or a file, and name that."
)


def _secret_files(setup: Setup) -> SecretFiles:
    return SecretFiles(setup.root, setup.settings.add_dirs, partial(learn_file, setup.secrets, setup.settings))


class SecretWatch:
    """Learns the values in the project's files before a call can show them, and again before its result is logged."""

    def __init__(self, setup: Setup) -> None:
        self._files = _secret_files(setup)
        self._root = self._shell_folder = setup.root
        self._searched = False
        self._searching = anyio.Lock(fast_acquire=True)

    def hear(self, event: Event) -> None:
        if isinstance(event, UserMessage):
            self._searched = False

    async def before(self, invocation: Invocation) -> None:
        """A hook. Subfolders are searched at a prompt's first call, so that the first request does not wait."""
        async with self._searching:  # Calls that only read come together.
            if not self._searched:
                await anyio.to_thread.run_sync(self._files.look_everywhere)
                self._searched = True
        if isinstance(invocation.access, Runs):
            self._shell_folder = invocation.access.folder
        self._files.look_near(self._paths([getattr(invocation.args, "path", None)]))

    def ahead_of(self, emit: Emit) -> Emit:
        def learn_first(event: Event) -> None:
            if isinstance(event, ToolResult) and any(stage.name == "run" for stage in event.stages):
                self._after(event)
            emit(event)

        return learn_first

    def _after(self, result: ToolResult) -> None:
        if result.kind not in ("read", "search", "edit"):  # Those name their files.
            self._files.look_everywhere()
        # A command's words and the starts of a search's lines lead to files that lie past the limits, or outside.
        named = re.findall(
            r"""[^\s"'<>|;&()=]+""", str(result.arguments.get("command") or result.arguments.get("input"))
        )
        named += re.findall(r"(?m)^([^:\n]{1,4096}):", result.text) if result.kind != "read" else ()
        self._files.look_near(self._paths([result.arguments.get("path"), *named]))

    def _paths(self, named: Iterable[object]) -> set[str]:
        texts = {
            os.path.expanduser(each) for each in named if isinstance(each, str) and "\0" not in each and format_of(each)
        }
        return {os.path.join(folder, text) for text in texts for folder in (self._root, self._shell_folder)}


class Masker:
    """Turns an event into those that may be logged in its place."""

    def __init__(self, setup: Setup) -> None:
        self._secrets = setup.secrets
        self._files = _secret_files(setup)
        self._files.look_near()
        self._explained = False

    def __call__(self, event: Event) -> list[Event]:
        # Only the model's client knows where a stream of deltas ends, so it masks them, with the same secrets.
        if isinstance(event, TextDelta | ReasoningDelta | Stage):
            return [event]
        if isinstance(event, UserMessage):
            self._files.look_near()
        safe = masked(event, self._secrets)
        if isinstance(safe, UserMessage) and safe is not event:
            return [safe, Notice(_FOR_THE_USER)]
        if isinstance(safe, ToolResult) and MARK in safe.text and not self._explained:
            self._explained = True
            facts = replace(safe.facts, notes=(*safe.facts.notes, Noted("placeholders", _FOR_THE_MODEL)))
            return [replace(safe, notes=(*safe.notes, _FOR_THE_MODEL), facts=facts)]
        return [safe]
