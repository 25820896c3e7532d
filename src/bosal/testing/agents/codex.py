"""Codex, by its app server, which lists the hooks that it loaded and reports each run of one.

It reports no item for a call that was blocked, so a call's result is taken from the next request to the model.
"""

import json
import re
import shlex
from typing import Any, ClassVar

from bosal.core.messages import Json
from bosal.testing.agents.confinement import URL, Channel
from bosal.testing.agents.driver import RpcDriver, Tools, handlers, text_of
from bosal.testing.scenarios.record import NotJudged
from bosal.testing.script import Call

_CONFIG = f"""\
model = "fake"
model_provider = "fake"
check_for_update_on_startup = false
analytics.enabled = false
features = {{apps = false, plugins = false, daemon_auto_start = false}}
model_providers.fake = {{name = "fake", base_url = "{URL}/v1", wire_api = "responses", request_max_retries = 0}}
"""
_LONGEST_WAIT_MS = 30_000
_COMMAND_OUTPUT = re.compile(r"Chunk ID: .*?^Output:\n", re.DOTALL | re.MULTILINE)
_REJECTED = re.compile(r'exec_command failed: \w+ \{ message: "Rejected\(')
_BLOCKED = re.compile(r"(Command|Tool call) blocked by \w+ hook")


class Codex(RpcDriver):
    title = "Codex"
    package = "@openai/codex"
    version = "0.177.3"
    tools: ClassVar[Tools] = {"shell": ("exec_command", {"command": "cmd", "timeout": "yield_time_ms"})}
    _items: dict[str, Json]
    _declined: set[str]
    _starting: set[str]
    _reported: set[str]
    _commands: dict[int, str]
    _running = ""
    """The latest MCP call, which its question does not name."""

    def translate(self, name: str, arguments: Json) -> Call:
        """Codex reads with a command, and writes with a patch."""
        if tool := re.fullmatch(r"(mcp__.+?)__(.+)", name):
            return Call(tool[2].replace("-", "_"), json.dumps(arguments), tool[1].replace("-", "_"))
        match name, arguments:
            case "read", {"path": str(path), **rest} if not rest:
                command = shlex.join(["cat", f"./{path}" if path.startswith("-") else path])
            case "write", {"path": str(path), "content": str(content)}:
                command = _patching(f"*** Add File: {path}", *(f"+{line}" for line in _lines(content)))
            case "edit", {"path": str(path), "old_string": str(old), "new_string": str(new)}:
                before = _lines_around(old, self.read(self.scratch.root / path) or "")
                after = before.replace(old, new, -1 if arguments.get("replace_all") else 1)
                changes = [*(f"-{line}" for line in _lines(before)), *(f"+{line}" for line in _lines(after))]
                command = _patching(f"*** Update File: {path}", "@@", *changes)
            case "apply_patch", {"patch": str(patch)}:
                command = _patching(*_lines(patch.strip())[1:-1])
            case _:
                return _executing(**json.loads(super().translate(name, arguments).arguments))
        return _executing(cmd=command)

    def prepare(self) -> tuple[list[str], dict[str, str]]:
        self.refuse_settings(self.scenario.settings)
        self.refuse_reasons()
        paths = (json.dumps(str(each), ensure_ascii=False) for each in self.folders())
        trust = "".join(f'projects.{each}.trust_level = "trusted"\n' for each in paths)
        self.write_at_home(".codex/config.toml", _CONFIG + trust)
        return ["app-server"], {}

    async def converse(self, channel: Channel) -> None:
        self._items, self._declined, self._starting, self._reported = {}, set(), set(), set()
        await self.request(channel, "initialize", clientInfo={"name": "bosal", "version": "1"})
        await channel.send({"method": "initialized"})
        await self._trust_hooks(channel)
        started = await self.request(channel, "thread/start", cwd=str(self.scratch.root), model="fake")
        for prompt in self.scenario.prompts:
            self.prompted(prompt)
            text = [{"type": "text", "text": prompt}]
            await self.request(channel, "turn/start", threadId=started["thread"]["id"], input=text)
            while (message := await self.listen(channel)).get("method") != "turn/completed":
                if self.scenario.is_line and message.get("params", {}).get("item", {}).get("type") == "agentMessage":
                    self._report_results()
            self._report_results()
            turn = message["params"]["turn"]
            self.ended("" if turn["status"] == "completed" else (turn["error"] or {}).get("message", turn["status"]))
        while self._starting:
            await self.listen(channel)

    async def _trust_hooks(self, channel: Channel) -> None:
        """As a user does once. It skips any other hook in silence."""
        (found,) = (await self.request(channel, "hooks/list", cwds=[str(self.scratch.root)]))["data"]
        if state := {each["key"]: {"trusted_hash": each["currentHash"]} for each in found["hooks"]}:
            await self.request(
                channel, "config/value/write", keyPath="hooks.state", mergeStrategy="upsert", value=state
            )
            (found,) = (await self.request(channel, "hooks/list", cwds=[str(self.scratch.root)]))["data"]
        for fault in (*found["warnings"], *(f"{each['path']}: {each['message']}" for each in found["errors"])):
            self.not_loaded(fault)
        live = [each for each in found["hooks"] if each["enabled"] and each["trustStatus"] == "trusted"]
        self._commands = {each["displayOrder"]: each.get("command", "") for each in found["hooks"]}
        running = [(each["eventName"].lower(), each.get("command")) for each in live]
        for path in (each / ".codex/hooks.json" for each in self.folders()):
            for event, handler in handlers(self.settings_in(path)):
                if (event.lower(), handler.get("command")) not in running:
                    self.not_loaded(f"It left out the {event} hook `{handler.get('command', '')}` of {path}.")

    async def hear(self, method: str, params: Json) -> Json | None:
        match method, params:
            case "configWarning", _:
                self.not_loaded(f"{params['summary']} {params.get('details') or ''}")
            case "mcpServer/startupStatus/updated", {"name": name, "status": status}:
                (self._starting.add if status == "starting" else self._starting.discard)(name)
                if status not in ("starting", "ready"):
                    self.not_loaded(f"The MCP server {name} is {status}. {params['error'] or ''}")
            case "hook/completed", {"run": {"status": "failed" | "blocked"} as run}:
                said = " ".join(each["text"] for each in run["entries"])
                if run["status"] == "blocked":
                    await self.check_script(run["eventName"], self._commands[run["displayOrder"]], said)
                else:
                    self.broken_hook(f"A {run['eventName']} hook of {run['sourcePath']} failed: {said}")
            case "item/started", {"item": {"type": "mcpToolCall", "id": call_id}}:
                self._running = call_id
            case "item/completed", {"item": item}:
                self._items[item["id"]] = item
            case "item/commandExecution/requestApproval" | "item/fileChange/requestApproval", _:
                # Only a question of its own, as about `rm -rf`, comes with an allow rule to add.
                routine = bool(params.get("proposedExecpolicyAmendment")) and not params.get("reason")
                return {"decision": await self._decide(params["itemId"], params.get("reason"), routine)}
            case "mcpServer/elicitation/request", {"_meta": {"codex_approval_kind": "mcp_tool_call"}}:
                return {"action": await self._decide(self._running, params["message"], False), "content": {}}
        return None

    async def _decide(self, call_id: str, reason: str | None, routine: bool) -> str:
        if (await self.approve(call_id, reason or "Codex asks.", routine=routine)).allow:
            return "accept"
        self._declined.add(call_id)
        return "decline"

    def _report_results(self) -> None:
        for item in (item for request in self.provider.requests for item in request["input"]):
            if item.get("type") == "function_call_output" and item["call_id"] not in self._reported:
                self._reported.add(item["call_id"])
                self._result(item["call_id"], text_of(item["output"]))

    def _result(self, call_id: str, text: str) -> None:
        item, by = self._items.get(call_id, {}), ""
        failed = item.get("status") != "completed"
        if head := _COMMAND_OUTPUT.match(text):
            if "Process running" in head[0] and not self.scenario.is_line:
                raise NotJudged("A command was still running when Codex stopped waiting for it.")
            failed, text = "exited with code 0\n" not in head[0], text[head.end() :]
        elif call_id in self._declined:
            by = "user"
        elif not item and _BLOCKED.match(text):
            by = "hook"
        elif _REJECTED.match(text):
            by = "rule"
        elif text.startswith("patch rejected"):
            by = "policy"
        if command := self.scripted(call_id)[2].get("command"):
            self.rewritten |= "command" in item and shlex.split(item["command"])[-1] != command
        self.called(call_id, text, failed=failed, by=by, ran=bool(item or head))


def _executing(**arguments: Any) -> Call:
    """A login shell would take its PATH from the machine's profile."""
    return Call("exec_command", json.dumps({"login": False, "yield_time_ms": _LONGEST_WAIT_MS} | arguments))


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _lines_around(part: str, text: str) -> str:
    """If the text lacks it, just the part, so that the patch fails as the edit would."""
    if part not in text:
        return part
    start, end = text.rfind("\n", 0, text.index(part)) + 1, text.find("\n", text.rindex(part) + len(part))
    return text[start:] if end < 0 else text[start : end + 1]


def _patching(*lines: str) -> str:
    """No line of a patch can end the here-document, as each has a sign before it."""
    return "\n".join(("apply_patch <<'END'", "*** Begin Patch", *lines, "*** End Patch", "END"))
