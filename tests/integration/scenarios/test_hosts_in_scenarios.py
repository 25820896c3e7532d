"""A scenario can answer the question about a host, and reaches nothing that it does not name."""

import json
import socket
import sys

import pytest

from tests.support.network import Site, on_own_network
from tests.support.sandbox import KINDS, confine


def running(*commands):
    return f"prompt: go\nreplies: {json.dumps([*({'shell': {'command': each}} for each in commands), 'ok'])}\n"


@pytest.mark.parametrize("kind", KINDS)
@on_own_network
async def test_the_question_about_a_host_is_answered_and_expected_like_any_other(play, project, kind):
    confine(project, kind)
    site = Site()
    expect = f"expect: [asked: {site.place}, failed: {{output: Not now}}, ran: {{output: hello}}]"

    failure = await play(f"{running(*[f'curl -sf {site.url}'] * 2)}approvals: [no: Not now, yes]\n{expect}")

    assert (failure, len(site.requests)) == ("", 1)


@on_own_network
async def test_a_registry_is_reached_only_if_the_scenario_itself_allows_it(play, project):
    confine(project, "bubblewrap")
    site = Site("registry.test")
    project.environ["PIP_INDEX_URL"] = site.url
    project.write(".bosal/config.toml", 'allow = ["Network"]\n[sandbox]\nnetwork = true')
    source = f"{running(f'curl -sf {site.url}; true')}expect: [answer: ok]\n"

    unsaid, reached = await play(source), len(site.requests)
    said = await play(f"{source}allow: Network(registry.test)")

    assert (f"it would connect to {site.place}" in unsaid, reached) == (True, 0)
    assert (said, len(site.requests)) == ("", 1)


@on_own_network
async def test_a_rule_about_a_host_is_recorded_for_the_command_that_met_it(play, project):
    confine(project, "bubblewrap")

    await play(f"{running('true', 'curl -sf http://site.test')}deny: Network(site.test)\nexpect: [failed: shell]")

    assert [[each.name for each in call.facts.guards] for call in play.result.calls] == [[], ["Network(site.test)"]]


@on_own_network
async def test_no_port_is_forwarded_in_or_out(play, project):
    confine(project, "bubblewrap")
    site, refusals = Site("localhost", address="127.0.0.1"), []
    server = "import socket, signal; s = socket.create_server(('127.0.0.1', 8123)); print(flush=True); signal.pause()"

    def intercept(user, root):
        async def perform(tool, args, progress):
            output = await tool.run(args, progress)
            with socket.socket() as caller:
                refusals.append(bool(caller.connect_ex(("127.0.0.1", 8123))))
            return output

        return user, perform

    commands = running(f'{{ {sys.executable} -c "{server}" & }} | head -n1', f"curl -s {site.url}; true")
    failure = await play(f"{commands}expect: [answer: ok]", intercept=intercept)

    assert (refusals, site.requests) == ([True, True], [])
    assert f"asked: Network {site.place}" in failure
