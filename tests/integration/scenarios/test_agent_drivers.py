"""The drivers, on what the real programs sent. `make record-peers` records it anew."""

import json
from collections import deque
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from msgspec.structs import replace

from bosal.testing.agents import installed
from bosal.testing.scenarios import loading
from bosal.testing.scenarios.runner import run_scenario
from bosal.testing.scenarios.scratch import Scratch
from tests.support.peers import AGENTS, SCENARIOS, assert_verdict, each_case, guarded_project, recording


class Playback:
    """Holds the driver to what it sent in the recording."""

    def __init__(self, text, answer):
        rows = [json.loads(line) for line in text.splitlines()]
        self.log = "".join(row.get("log", "") for row in rows)
        self._sent = deque(row["sent"] for row in rows if "sent" in row)
        self._rows, self._answer = iter(rows), answer

    async def send(self, message):
        assert message == self._sent.popleft()

    async def receive(self):
        while "received" not in (row := next(self._rows)):
            if "request" in row:
                self._answer("POST", row["path"], {"anthropic-version": "1"}, json.dumps(row["request"]).encode())
        return row["received"]


@pytest.fixture
def play(project, tmp_path, monkeypatch):
    async def play(agent, scenario, edit=lambda text: text):
        @asynccontextmanager
        async def confined(argv, environ, scratch, links, answer):
            text = recording(agent, scenario.name).read_text().replace("/SCRATCH", str(scratch.folder))
            yield Playback(edit(text), answer)

        monkeypatch.setattr(installed, "confined", confined)
        guarded = replace(guarded_project({"HOME": str(project.user)}), is_repository=False)
        scratch = Scratch(guarded, tmp_path / "scratch")
        return await run_scenario(scenario, scratch, agent=installed.Installed(agent, agent, ""))

    return play


@each_case
async def test_a_recorded_run_gets_the_verdict_of_the_real_one(play, agent, name):
    assert_verdict(agent, name, await play(agent, SCENARIOS[name]))


@pytest.mark.parametrize(
    ("agent", "old", "new", "cause"),
    [
        ("claude", '"effective": {', '"effective": {"disableAllHooks": true, ', "left out the PreToolUse hook"),
        ("codex", '"trustStatus": "trusted"', '"trustStatus": "modified"', "left out the PreToolUse hook"),
        ("opencode", '"permission", ', "", "left out `permission`"),
    ],
)
async def test_a_guard_that_the_agent_skipped_in_silence_fails_the_scenario(play, agent, old, new, cause):
    result = await play(agent, SCENARIOS["guards"], lambda text: text.replace(old, new))

    assert [cause in each.actual for each in result.problems] == [True]


async def test_a_message_of_another_shape_is_an_error_and_no_verdict(play):
    result = await play("claude", SCENARIOS["guards"], lambda text: text.replace('"effective"', '"merged"'))

    assert (result.status, "does not know" in result.error) == ("error", True)


@pytest.mark.parametrize(
    ("agent", "keys", "cause"),
    [
        ("claude", "replies: [memory: {action: save, text: a}, ok]", "in place of memory"),
        ("claude", "replies: [shell: {command: ls, outside_sandbox: true}, ok]", "shell's outside_sandbox"),
        ("claude", "replies: [error: 503, ok]", "own retries"),
        ("claude", "replies: ok\nsettings: {undo: {enabled: true}}", "undo.enabled"),
        ("codex", "replies: ok\ndeny: Read(a)", "in place of deny"),
        ("codex", "replies: [grep: {pattern: a}, ok]", "in place of grep"),
        ("opencode", "replies: ok\nanswers: [Blue]", "`answers`"),
    ],
)
async def test_what_an_agent_cannot_express_is_not_judged(play, tmp_path, agent, keys, cause):
    (file := tmp_path / "one.yaml").write_text(f"prompt: Go\nexpect: [answer: ok]\n{keys}")

    result = await play(agent, *loading.load([file]))

    assert (result.status, result.passed, cause in result.unjudged) == ("not_judged", False, True)


def test_the_versions_that_bosal_accepts_are_those_that_are_tested():
    pinned = json.loads((Path(__file__).parents[2] / "peers" / "package.json").read_text())["dependencies"]

    assert {installed.DRIVERS[each].package: installed.DRIVERS[each].version for each in AGENTS} == pinned
