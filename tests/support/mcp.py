"""MCP servers for a scratch project."""

import json
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import anyio

from tests.support.project import PATIENCE

PLAIN, OFFICIAL = (str(Path(__file__).with_name("servers") / name) for name in ("plain.py", "official.py"))


def tool(name, description="Does a thing.", **properties):
    return {"name": name, "description": description, "inputSchema": {"type": "object", "properties": properties}}


def plain(project, *tools, **plan):
    """The settings of a server that follows this plan. A tool may be given by its name."""
    file = project.user / f"plan-{len(list(project.user.glob('plan-*')))}.json"
    file.write_text(json.dumps({"tools": [tool(each) if isinstance(each, str) else each for each in tools], **plan}))
    return {"command": sys.executable, "args": ["-IS", PLAIN, str(file)]}


def share(project, **servers):
    project.write(".mcp.json", json.dumps({"mcpServers": servers}))


@asynccontextmanager
async def started(project, servers, *, mcp=None, **settings):
    """The project's tools, once these servers have started or failed."""
    async with project.tools(**{"mode": "full", "mcp": {"servers": servers, **(mcp or {})}, **settings}) as tools:
        await tools.toolbox.servers.ready(patient=True)
        yield tools


def report(toolbox, name):
    return next(each for each in toolbox.servers.reports() if each.name == name)


async def until(toolbox, holds):
    """Wait for the servers' tools to change in some way."""
    registry, changed = toolbox.dispatcher.registry, anyio.Event()
    put = registry.put
    registry.put = lambda *arguments, **options: (put(*arguments, **options), changed.set())
    with anyio.fail_after(PATIENCE):
        while not holds(registry):
            changed = anyio.Event()
            await changed.wait()
