"""OpenCode, by the editor protocol, with a plugin of bosal's that reports what loaded and how each call ended."""

import json
import re
from fnmatch import fnmatchcase
from importlib.resources import files
from typing import ClassVar

from bosal.core.errors import BosalError
from bosal.core.messages import Json
from bosal.testing.agents.confinement import URL, Channel
from bosal.testing.agents.driver import Refused, RpcDriver, Tools
from bosal.testing.scenarios.record import NotJudged
from bosal.testing.script import Call
from bosal.testing.wires.base import is_json_object

CONFIG_FILES = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
_CONFIG = {
    "model": "fake/fake",
    "enabled_providers": ["fake"],
    "provider": {
        "fake": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{URL}/v1", "apiKey": "fake"},
            "models": {"fake": {"limit": {"context": 200_000, "output": 32_000}}},
        }
    },
    "agent": {"title": {"disable": True}},  # The request for a title would take a reply.
    "experimental": {"continue_loop_on_deny": True},
}
_VARIABLES = {f"OPENCODE_DISABLE_{name}": "1" for name in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD")}
_PACKAGE = {"dependencies": {"@opencode-ai/plugin": "*"}}
_INSTALLED = {
    "node_modules/.keep": "",
    "package.json": json.dumps(_PACKAGE),
    "package-lock.json": json.dumps({"packages": {"": _PACKAGE}}),
    ".gitignore": "node_modules\npackage.json\npackage-lock.json\n.gitignore\n",
}
"""Without these in each folder of its own, it waits for npm."""
_LOGGED_FAULT = re.compile(r'message="((?:failed to load plugin|server unavailable).*)')
_CRASH = re.compile(r"\bis not (defined|a function|an object)\b")
"""JavaScript's own errors. A plugin that crashes stops a call just as one that decides does."""


class OpenCode(RpcDriver):
    title = "OpenCode"
    package = "opencode-ai"
    version = "1.19.5"
    tools: ClassVar[Tools] = {
        "shell": ("bash", {"command": "command", "timeout": "timeout"}),
        "read": ("read", {"path": "filePath", "offset": "offset", "limit": "limit"}),
        "write": ("write", {"path": "filePath", "content": "content"}),
        "edit": (
            "edit",
            {"path": "filePath", "old_string": "oldString", "new_string": "newString", "replace_all": "replaceAll"},
        ),
        "grep": ("grep", {"pattern": "pattern", "path": "path", "glob": "include"}),
        "find": ("glob", {"pattern": "pattern", "path": "path"}),
        "fetch": ("webfetch", {"url": "url"}),
        "skill": ("skill", {"name": "name"}),
        "agent": ("task", {"prompt": "prompt", "type": "subagent_type", "description": "description"}),
    }
    _loaded: Json | None = None
    _session = ""
    _idle = False
    _passed: set[str]
    _declined: set[str]
    _reported: set[str]

    def translate(self, name: str, arguments: Json) -> Call:
        if tool := re.fullmatch(r"mcp__(.+?)__(.+)", name):
            return Call(f"{tool[1]}_{tool[2]}", json.dumps(arguments))
        if name == "agent":
            arguments = {"description": "A scripted task", "type": "general"} | arguments
        if isinstance(path := arguments.get("path"), str):
            arguments = arguments | {"path": str(self.scratch.root / re.sub("^~/", f"{self.scratch.user}/", path))}
        return super().translate(name, arguments)

    def prepare(self) -> tuple[list[str], dict[str, str]]:
        """It would write in the project as it starts, which a scenario would take for the model's work."""
        self.refuse_settings(self.scenario.settings)
        self.refuse_reasons()
        for name, text in _INSTALLED.items():
            self.write_at_home(f".config/opencode/{name}", text)
            for own in (each / ".opencode" for each in self.folders()):
                if own.is_dir() and not (own / name.partition("/")[0]).exists():
                    self.scratch.lay(str(own / name), text)
        for path in (folder / name for folder in self.folders() for name in CONFIG_FILES):
            if (config := self.read(path)) and '"$schema"' not in config:
                schema = '{"$schema": "https://opencode.ai/config.json"' + "," * ('"' in config)
                self.scratch.lay(str(path), re.sub(r"\A\s*\{", schema, config))
        observer = self.write_at_home("observer.js", files(__package__).joinpath("observer.js").read_text("utf-8"))
        last = json.dumps(_CONFIG | {"plugin": [observer.as_uri()]})
        return ["acp", "--print-logs", "--log-level", "WARN"], _VARIABLES | {"OPENCODE_CONFIG_CONTENT": last}

    async def converse(self, channel: Channel) -> None:
        self._passed, self._declined, self._reported = set(), set(), set()
        await self.request(channel, "initialize", protocolVersion=1)
        started = await self.request(channel, "session/new", cwd=str(self.scratch.root), mcpServers=[])
        self._session = started["sessionId"]
        if self._loaded is None:
            raise BosalError("OpenCode loaded no plugins, so nothing shows that it loaded the project's.")
        self._compare(self._loaded)
        for prompt in self.scenario.prompts:
            self.prompted(prompt)
            self._idle, text = False, [{"type": "text", "text": prompt}]
            try:
                await self.request(channel, "session/prompt", sessionId=self._session, prompt=text)
            except Refused as error:
                self.ended(str(error))
                continue
            while not self._idle:
                await self.listen(channel)
            self.ended()
        for fault in _LOGGED_FAULT.findall(channel.log):
            self.not_loaded(fault.replace('"', ""))

    def _compare(self, loaded: Json) -> None:
        for fault in loaded["broken"]:
            self.not_loaded(f"It cannot import the plugin {fault.removeprefix('file://')}")
        for path in (folder / name for folder in self.folders() for name in CONFIG_FILES):
            written = json.loads(text) if is_json_object(text := self.read(path) or "") else {}
            for key in sorted(written.keys() - {*loaded["keys"], "theme", "keybinds", "tui"}):
                self.not_loaded(f"It left out `{key}` of {path}.")

    async def hear(self, method: str, params: Json) -> Json | None:
        match method:
            case "bosal/loaded":
                self._loaded = params
            case "bosal/passed":
                self._passed.add(params["callID"])
                scripted = self.translate(*self.scripted(params["callID"])[1:])
                self.rewritten |= params["args"] != json.loads(scripted.arguments)
            case "bosal/message.part.updated" if params["part"]["callID"] not in self._reported:
                self._reported.add(params["part"]["callID"])
                self._result(params["part"])
            case "bosal/session.idle":
                self._idle |= params["sessionID"] == self._session
            case "bosal/permission.asked" if params["sessionID"] != self._session:
                raise NotJudged("A subagent had a question, which OpenCode does not pass on.")
            case "session/request_permission":
                call_id = params["toolCall"]["toolCallId"]
                allowed = (await self.approve(call_id, "OpenCode asks.")).allow
                self._declined |= set() if allowed else {call_id}
                return {"outcome": {"outcome": "selected", "optionId": "once" if allowed else "reject"}}
        return None

    def _result(self, part: Json) -> None:
        call_id, state, by = part["callID"], part["state"], ""
        text, failed = state.get("output") or state.get("error", ""), state["status"] == "error"
        if part["tool"] == "invalid":
            failed, by = True, "rule" if self._is_taken_away(state["input"]["tool"]) else ""
        elif call_id in self._declined:
            by = "user"
        elif failed and call_id not in self._passed:
            by = "hook"
            if _CRASH.search(text):
                self.broken_hook(f"A plugin crashed: {text}")
        elif failed and text.startswith("The user has specified a rule"):
            by = "rule"
        failed = failed or state["metadata"].get("exit", 0) != 0
        self.called(call_id, text, failed=failed, by=by, by_subagent=part["sessionID"] != self._session)

    def _is_taken_away(self, tool: str) -> bool:
        """A rule against a whole tool does that."""
        assert self._loaded
        name = "edit" if tool == "write" else tool
        fitting = [rule for key, rule in self._loaded["permission"].items() if fnmatchcase(name, key)]
        return bool(fitting) and "deny" in (fitting[-1], isinstance(fitting[-1], dict) and fitting[-1].get("*"))
