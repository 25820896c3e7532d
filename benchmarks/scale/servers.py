"""An MCP server with 500 tools."""

import sys
from pathlib import Path

from benchmarks.scale.trial import Case, Trial, expect, write_json
from bosal.core.messages import Json
from bosal.testing.script import Say, call

_SERVER = Path(__file__).parents[2] / "tests" / "support" / "servers" / "plain.py"


def _tool(number: int) -> Json:
    fields = {f"field{n}": {"type": "string", "description": "One of the things that it needs."} for n in range(8)}
    description = f"Works on ledger{number}x. " + "It has a description of the usual length. " * 8
    return {
        "name": f"tool{number}",
        "description": description,
        "inputSchema": {"type": "object", "properties": fields},
    }


def tools(trial: Trial, number: int) -> str:
    write_json(plan := trial.project / "plan.json", {"tools": [_tool(each) for each in range(number)]})
    server = {"command": sys.executable, "args": [str(_SERVER), str(plan)]}
    write_json(trial.project / ".mcp.json", {"mcpServers": {"big": server}})
    name = f"mcp__big__tool{number - 1}"
    steps = call("find_tools", query=f"ledger{number - 1}x"), call("use_tool", name=name, arguments={"field0": "a"})
    expect(f"tool{number - 1} got", trial.run(*(Say(calls=[step]) for step in steps), flags=["--trust"]))
    expect(name, str(trial.fake.requests[1]["messages"][-1]))
    return f"Found and called; the first request has {len(str(trial.fake.requests[0])) / 1000:.0f} kB"


CASES = {"mcp": Case(500, "tools", tools)}
