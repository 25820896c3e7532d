"""The least that an MCP server on stdio can be, with one tool and one prompt."""

import json
import sys


def answer(method, params):
    match method:
        case "initialize":
            about = {"name": "notes", "version": "1"}
            offers = {"tools": {}, "prompts": {}}
            return {"protocolVersion": params["protocolVersion"], "capabilities": offers, "serverInfo": about}
        case "tools/list":
            schema = {"type": "object", "properties": {"topic": {"type": "string"}}}
            return {"tools": [{"name": "look_up", "description": "Find a note.", "inputSchema": schema}]}
        case "tools/call":
            return {"content": [{"type": "text", "text": f"A note on {params['arguments']['topic']}."}]}
        case "prompts/list":
            return {"prompts": [{"name": "recap"}]}
        case "prompts/get":
            return {"messages": [{"role": "user", "content": {"type": "text", "text": "Recap the notes."}}]}
    return None


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result = answer(request["method"], request.get("params"))
        outcome = {"result": result} if result else {"error": {"code": -32601, "message": "No such method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}), flush=True)
