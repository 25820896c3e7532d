"""What the drivers share: translating the script, and writing what an agent did as the entries that the judge reads."""

import json
import os
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

from msgspec.structs import replace

from bosal.config.schema import Key, show_key
from bosal.core.encoding import read_text
from bosal.core.entries import Reply, Stage, Status, ToolResult, TurnEnd, UserMessage
from bosal.core.errors import BosalError
from bosal.core.events import Answer, Notice, Question
from bosal.core.facts import Facts, default_title
from bosal.core.messages import Json, Text
from bosal.core.text import one_line
from bosal.hooks.scripts import Scripts
from bosal.testing.agents.confinement import Channel
from bosal.testing.fake import FakeProvider
from bosal.testing.scenarios import matching
from bosal.testing.scenarios.model import Scenario, Told
from bosal.testing.scenarios.record import NotJudged
from bosal.testing.scenarios.scratch import Scratch
from bosal.testing.scenarios.scripted import ScriptedUser
from bosal.testing.script import Call, Raw, Say
from bosal.testing.wires.base import is_json_object
from bosal.workspace.paths import real

Tools = Mapping[str, tuple[str, Mapping[str, str]]]
"""By bosal's name for a tool: the agent's, and its name for each argument."""
_CALL_ID = re.compile(r"_(\d+)_(\d+)$")
"""The fake provider numbers a call by its request, and by its place in the reply."""


class Decided(Exception):
    """A table's line has met the guards. The turn goes no further, or the Stop hooks would follow each line."""


class Driver(ABC):
    """One scenario in one agent. Wherever the agent cannot express a part of it, NotJudged is raised."""

    title: ClassVar[str]
    package: ClassVar[str]
    version: ClassVar[str]
    """The one that `make test-peers` runs."""
    tools: ClassVar[Tools]

    def __init__(
        self,
        scenario: Scenario,
        scratch: Scratch,
        provider: FakeProvider,
        user: ScriptedUser,
        mask: Callable[[str], str],
    ) -> None:
        self.scenario, self.scratch, self.provider = scenario, scratch, provider
        self.ends: list[TurnEnd] = []
        self.delegated: list[ToolResult] = []
        """The calls of subagents."""
        self.rewritten = False
        """A hook changed some call's arguments, and the record has them as they were scripted."""
        self._user, self._mask = user, mask
        self._replies = 0
        self._refused: list[ToolResult] = []
        self._lock = threading.Lock()

    @abstractmethod
    def prepare(self) -> tuple[list[str], dict[str, str]]:
        """Writes the agent's own settings, and returns its arguments and variables."""

    @abstractmethod
    async def converse(self, channel: Channel) -> None:
        """Checks that the set-up loaded, and sends each prompt."""

    def translate(self, name: str, arguments: Json) -> Call:
        if name not in self.tools:
            raise NotJudged(f"{self.title} has no tool that bosal can call in place of {name}.")
        theirs, names = self.tools[name]
        if unknown := sorted(arguments.keys() - names.keys()):
            raise NotJudged(f"{self.title} has nothing in place of {name}'s {unknown[0]}.")
        if isinstance(seconds := arguments.get("timeout"), int | float):
            arguments = arguments | {"timeout": round(seconds * 1e3)}  # All three count milliseconds.
        return Call(theirs, json.dumps({names[key]: value for key, value in arguments.items()}))

    def translated(self, number: int) -> Say:
        reply = self.scenario.replies[number]
        if not isinstance(reply, Say) or reply.fault or reply.length:
            raise NotJudged("A reply with an error or a fault tests bosal's own retries.")
        if not all(is_json_object(each.arguments) for each in reply.calls):
            raise NotJudged("Arguments that are not JSON cannot be translated.")
        return replace(reply, calls=[self.translate(each.name, json.loads(each.arguments)) for each in reply.calls])

    def refuse_settings(self, settings: Iterable[Key]) -> None:
        if names := ", ".join(map(show_key, settings)):
            raise NotJudged(f"{self.title} has nothing in place of {names}. Put its own settings in `files`.")

    def refuse_reasons(self) -> None:
        told = any(isinstance(each, Told) for each in self.scenario.expect)
        if told and any(each.reason for each in self.scenario.approvals):
            raise NotJudged(f"{self.title} takes no reason with a refusal, so the model cannot be told it.")

    def answer(self, method: str, path: str, headers: Mapping[str, str], body: bytes) -> Raw:
        """A reply is translated when its turn comes, as a patch depends on what the file holds by then."""
        with self._lock:
            if self.provider.script:
                self.provider.script[0] = self.translated(len(self.provider.requests))
            return self.provider.answer(method, path, headers, body)

    def folders(self) -> Iterator[Path]:
        """From where the agent starts, up to the top of the copy."""
        root = self.scratch.root
        return (each for each in (root, *root.parents) if each.is_relative_to(self.scratch.top))

    def read(self, path: Path) -> str | None:
        """This runs unconfined, so it follows no link out of the copy."""
        inside = real(path).is_relative_to(self.scratch.top) and path.is_file()
        return read_text(path.read_bytes()) if inside else None

    def settings_in(self, path: Path) -> Json:
        """Empty if there is no such file, or if it cannot be loaded, which is noted."""
        if (text := self.read(path)) is None:
            return {}
        if is_json_object(text):
            return dict(json.loads(text))
        self.not_loaded(f"{path} is not a JSON object.")
        return {}

    def write_at_home(self, name: str, text: str) -> Path:
        path = self.scratch.user / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def not_loaded(self, what: str) -> None:
        self._user.hear(Notice(self._mask(one_line(f"{self.title}: {what}", 500)), "not_loaded"))

    def broken_hook(self, what: str) -> None:
        self._user.hear(Notice(self._mask(one_line(what, 500)), "broken_hook"))

    async def check_script(self, event: str, command: str, stderr: str) -> None:
        """After a hook has blocked, as one does whose script is missing."""
        root, path = self.scratch.root, self.scratch.project.environ.get("PATH", os.defpath)
        environ = {"PATH": path, "HOME": str(self.scratch.user), "CLAUDE_PROJECT_DIR": str(root), "PWD": str(root)}
        plain = command.replace("$(git rev-parse --show-toplevel)", str(self.scratch.top))
        if flaw := await Scripts().flaw(["bash", "-c", plain], root, environ, stderr):
            self.broken_hook(f"The {event} hook `{command}` {flaw}.")

    def scripted(self, call_id: str) -> tuple[int, str, Json]:
        """The number of the request that a call answered, and its name and arguments in the scenario."""
        if not (found := _CALL_ID.search(call_id)):
            raise BosalError(f"{self.title} reported a call that is not in the script: {call_id}")
        reply = self.scenario.replies[int(found[1]) - 1]
        assert isinstance(reply, Say)
        call = reply.calls[int(found[2])]
        return int(found[1]), call.name, json.loads(call.arguments)

    def prompted(self, text: str) -> None:
        self._user.hear(UserMessage(text))

    async def approve(self, call_id: str, reason: str, *, routine: bool = False) -> Answer:
        """A `routine` question is about a command that no guard names, which bosal's sandbox would run unasked."""
        _, name, arguments = self.scripted(call_id)
        if not routine:
            return await self._user.approve(Question(name, default_title(arguments), reason))
        self._user.hear(Notice(f"{self.title} asked about a command that no guard names, and was told yes."))
        return Answer(True)

    def called(
        self,
        call_id: str,
        text: str,
        *,
        failed: bool,
        by: str,
        rule: str = "",
        ran: bool = False,
        by_subagent: bool = False,
    ) -> None:
        """`by` is who denied it, if anyone did. `ran` is for a failure that is known to come after the guards."""
        status: Status = "denied" if by else "failed" if failed else "ok"
        number, name, arguments = self.scripted(call_id)
        self._replied(number)
        title, facts = default_title(arguments), Facts(denied_by=by, rule=rule)
        result = ToolResult(call_id, name, status, self._mask(text), arguments, title=title, facts=facts)
        result = replace(result, stages=(Stage(call_id, "run", status, 0),) if ran and not by else ())
        if by_subagent:
            self.delegated.append(result)
            self._refused += [result] if status == "denied" else []
        elif name == "agent":
            self._user.hear(replace(result, refused=tuple(self._refused)))
            self._refused.clear()
        else:
            self._user.hear(result)
        if self.scenario.is_line and not by_subagent:
            if status == "failed" and not matching.got_through(result):
                raise NotJudged(f"The call failed in {self.title}, perhaps before its guards saw it.")
            raise Decided

    def ended(self, failure: str = "") -> None:
        self._replied(len(self.provider.requests))
        self.ends.append(TurnEnd("failed" if failure else "done", self._mask(failure)))
        self._user.hear(self.ends[-1])

    def _replied(self, requests: int) -> None:
        for reply in self.scenario.replies[self._replies : requests]:
            assert isinstance(reply, Say)
            self._user.hear(Reply(self.title, (Text(reply.text),)))
        self._replies = max(self._replies, requests)


class RpcDriver(Driver):
    """For an agent that speaks JSON-RPC."""

    @abstractmethod
    async def hear(self, method: str, params: Json) -> Json | None:
        """Takes a notification or a request, and returns a request's result."""

    async def request(self, channel: Channel, method: str, **params: Any) -> Json:
        """Raises Refused."""
        await channel.send({"jsonrpc": "2.0", "id": method, "method": method, "params": params})
        while (message := await self.listen(channel)).get("id") != method:
            pass
        if "error" in message:
            details = json.dumps(message["error"].get("data") or "").strip('"')
            raise Refused(one_line(f"{self.title} refused {method}: {message['error']['message']} {details}", 600))
        return dict(message["result"])

    async def listen(self, channel: Channel) -> Json:
        message = await channel.receive()
        if "method" in message:
            result = await self.hear(message["method"], message.get("params") or {})
            if "id" in message and result is None:
                raise NotJudged(f"{self.title} asked what a scenario cannot answer: {message['method']}.")
            if "id" in message:
                await channel.send({"jsonrpc": "2.0", "id": message["id"], "result": result})
        return message


class Refused(BosalError):
    """The agent answered a request with an error."""


def text_of(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "\n".join(each.get("text", "") for each in content)


def handlers(settings: Json) -> Iterator[tuple[str, Json]]:
    """Each hook's event and handler, of a file in Claude Code's shape. What has another shape is an empty handler."""
    hooks = settings.get("hooks") or {}
    for event, groups in hooks.items() if isinstance(hooks, dict) else [("hooks", [None])]:
        for group in groups if isinstance(groups, list) else [None]:
            listed = group.get("hooks") if isinstance(group, dict) else None
            for handler in listed if isinstance(listed, list) else [None]:
                yield event, handler if isinstance(handler, dict) else {}
