"""The protocol's own reference server. npx fetches it, so this runs only with `-m live`."""

import os

import pytest

from bosal.core.events import ToolProgress
from tests.support.mcp import report, started

PACKAGE = "@modelcontextprotocol/server-everything@2026.8.31"
OWN_ENVIRONMENT = dict(os.environ)
"""npm finds its registry and its cache by it."""


@pytest.mark.live
async def test_the_reference_servers_tools_resources_and_prompts_work(project):
    server = {"command": "npx", "args": ["-y", PACKAGE], "env": OWN_ENVIRONMENT}

    async with started(project, {"all": server}, mcp={"startup_timeout": 90}) as tools:
        assert report(tools.toolbox, "all").error == ""
        total = await getattr(tools, "mcp__all__get-sum")(a=2, b=3)
        picture = await getattr(tools, "mcp__all__get-tiny-image")()
        await getattr(tools, "mcp__all__trigger-long-running-operation")(duration=0.2, steps=2)
        first = (await tools.mcp_resource(server="all")).text.partition(" - ")[0]
        resource = await tools.mcp_resource(server="all", uri=first)
        commands = {each.name: each for each in tools.toolbox.servers.commands()}
        prompt = await commands["mcp__all__args-prompt"].expand("Oslo")

    assert "is 5" in total.text
    assert [image.media_type for image in picture.images] == ["image/png"]
    assert "1 of 2" in [event.text for event in tools.events.of(ToolProgress)]
    assert (resource.status, "Oslo" in prompt) == ("ok", True)
