"""Records what the real agents send, into fixtures/peers, without their makers' prompts or this machine's paths."""

import json
import re
import tempfile
from contextlib import asynccontextmanager
from functools import partial
from unittest.mock import patch

import anyio

from bosal.testing.agents import installed
from bosal.testing.agents.confinement import confined
from bosal.testing.scenarios.runner import run_scenario
from bosal.testing.scenarios.scratch import open_scratch
from tests.peers import programs
from tests.support.peers import AGENTS, SCENARIOS, VERDICTS, assert_verdict, guarded_project, recording

UNREAD = re.compile(
    r"session/update|remoteControl/|account/|thread/(started|status|tokenUsage)|hook/started|item/agentMessage|turn/diff"
)
KEPT = {
    "init": ("type", "subtype", "permissionMode", "mcp_servers"),
    "result": ("type", "subtype", "is_error", "result"),
}
PLACEHOLDER = "(left out)"


def scrubbed_message(message):
    """None for one that no driver reads."""
    if UNREAD.match(message.get("method", "")) or message.get("type") == "assistant":
        return None
    if keys := KEPT.get(message.get("subtype")) or KEPT.get(message.get("type")):
        return {key: message[key] for key in keys}
    if message.get("id") == "initialize":
        return {"id": "initialize", "result": {}}
    if message.get("response", {}).get("request_id") == "initialize":
        return message | {"response": message["response"] | {"response": {}}}
    return {key: value for key, value in message.items() if key != "tool_use_result"}


def scrubbed_request(body):
    """The calls and their results stay. All else that the agent wrote is its maker's."""

    def block(each):
        return {"type": each["type"], "text": PLACEHOLDER} if "text" in each else each

    def message(each):
        if each.get("role") not in ("user", "system", "developer"):
            return each
        content = each["content"]
        return {"role": each["role"], "content": PLACEHOLDER if isinstance(content, str) else list(map(block, content))}

    history = "input" if "input" in body else "messages"
    return {key: body[key] for key in ("model", "max_tokens") if key in body} | {
        history: list(map(message, body[history]))
    }


class Recorder:
    def __init__(self):
        self.rows = []

    @asynccontextmanager
    async def confined(self, argv, environ, scratch, links, answer):
        def answering(method, path, headers, body):
            if body:
                self.rows.append({"path": path, "request": scrubbed_request(json.loads(body))})
            return answer(method, path, headers, body)

        async with confined(argv, environ, scratch, links, answering) as self.channel:
            yield self

    @property
    def log(self):
        self.rows.append({"log": self.channel.log})
        return self.rows[-1]["log"]

    async def send(self, message):
        self.rows.append({"sent": message})
        await self.channel.send(message)

    async def receive(self):
        while not (kept := scrubbed_message(message := await self.channel.receive())):
            pass
        self.rows.append({"received": kept})
        return message


def record(agent, name, project):
    recorder = Recorder()
    with open_scratch(project) as scratch, patch.object(installed, "confined", recorder.confined):
        assert_verdict(agent.name, name, anyio.run(partial(run_scenario, SCENARIOS[name], scratch, agent=agent)))
    text = "".join(f"{json.dumps(row)}\n" for row in recorder.rows)
    text = text.replace(str(scratch.folder), "/SCRATCH").replace(str(scratch.folder).replace("/", "-"), "-SCRATCH")
    text = re.sub(r'(\[Subagent hand-back\]|<system-reminder>)(?:[^"\\]|\\.)*', PLACEHOLDER, text)
    if text:
        recording(agent.name, name).parent.mkdir(exist_ok=True)
        recording(agent.name, name).write_text(text)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        project = guarded_project({"PATH": programs.path(), "HOME": home})
        agents = {each: installed.find(each, project) for each in AGENTS}
        for agent, name in VERDICTS:
            record(agents[agent], name, project)
