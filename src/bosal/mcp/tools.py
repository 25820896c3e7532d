"""A server's tools and resources, as tools for the dispatcher."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Annotated, Any

import msgspec

from bosal.config.rules import Rule
from bosal.context.tokens import CHARS_PER_TOKEN
from bosal.core.errors import ToolError
from bosal.core.messages import Image, Json
from bosal.core.text import nearest
from bosal.dispatch.contract import Arguments, Freeform, Output, Progress, SchemaTool, Tool, Uses
from bosal.mcp import content, schemas
from bosal.mcp.names import full_name, plain
from bosal.mcp.server import Server
from bosal.secrets.values import Secrets
from bosal.shell.capture import MODEL_BYTES, Capture

MOST_DESCRIPTION = 2_000


class ToolContext(msgspec.Struct, frozen=True):
    """What these tools need of the session."""

    rules: Sequence[Rule]
    secrets: Secrets
    new_capture: Callable[[], Capture]

    def masked(self, listed: Json) -> Json:
        """The log leaves tools' descriptions alone, and a server may show its key as an argument's default."""
        suspect = self.secrets.spans(msgspec.json.encode(listed).decode())
        return self.secrets.mask_json(listed) if suspect else listed

    def ruled_as(self, server: str, *names: str) -> str:
        """Of the names that a call goes by, the one that the strictest rule uses."""
        whole = (f"mcp__{plain(server)}", f"mcp__{server}")
        for verdict in ("deny", "ask", "allow"):
            for name in (*names, *whole):
                if any(rule.verdict == verdict and rule.covers_use(name, "") for rule in self.rules):
                    return name
        return names[0]

    def output(self, text: str, images: tuple[Image, ...] = (), *, failed: bool = False) -> Output:
        """A long text is kept whole, as a command's is, and the model gets its two ends."""
        if len(data := text.encode()) > MODEL_BYTES:
            with closing(self.new_capture()) as capture:
                capture.add(data)
                capture.add(b"")
                text = capture.take()
        return Output(text or "[The server returned nothing.]", failed, images=images)


def tokens_of(tool: Tool[Any]) -> int:
    return len(msgspec.json.encode(tool.spec())) // CHARS_PER_TOKEN


class ServerTool(SchemaTool):
    def __init__(self, server: Server, name: str, listed: Json, context: ToolContext) -> None:
        self.own_name: str = listed["name"]
        listed = context.masked(listed)
        hints = listed.get("annotations")
        text = str(listed.get("description") or listed.get("title") or listed["name"]).strip()
        self.name = name
        self.description = text if len(text) <= MOST_DESCRIPTION else f"{text[:MOST_DESCRIPTION]}…"
        self.schema = schemas.normalised(listed.get("inputSchema"))
        self.read_only = isinstance(hints, dict) and hints.get("readOnlyHint") is True
        self._server = server
        self._context = context

    @property
    def full_name(self) -> str:
        return full_name(self._server.name, self.own_name)

    def access(self, args: Freeform) -> Uses:
        server = self._server.name
        name = self._context.ruled_as(server, self.full_name, self.name, f"mcp__{server}__{self.own_name}")
        why = f"The MCP server {server} runs outside the sandbox, and {self.own_name} may change things."
        return Uses(name, risk="none" if self.read_only else "changes", why=why)

    async def run(self, args: Freeform, progress: Progress) -> Output:
        result = await self._server.ask("tools/call", {"name": self.own_name, "arguments": args.values}, progress)
        return self._context.output(*content.of_call(result), failed=result.get("isError") is True)


class ResourceArguments(Arguments, frozen=True):
    server: str
    uri: Annotated[str, msgspec.Meta(description="Without it, lists them")] = ""


class Resources(Tool[ResourceArguments]):
    name = "mcp_resource"
    description = "Read a resource of an MCP server."
    arguments = ResourceArguments
    read_only = True

    def __init__(self, servers: Mapping[str, Server], context: ToolContext) -> None:
        self._servers = servers
        self._context = context

    def access(self, args: ResourceArguments) -> Uses:
        claudes = "ReadMcpResourceTool" if args.uri else "ListMcpResourcesTool"
        return Uses(self._context.ruled_as(args.server, full_name(args.server, "resource"), claudes, self.name))

    async def run(self, args: ResourceArguments, progress: Progress) -> Output:
        if not (server := self._servers.get(args.server)):
            names = [name for name, each in self._servers.items() if each.has_resources]
            raise ToolError(
                f"There is no server {args.server!r}.{nearest(args.server, names)} Try: {', '.join(names)}."
            )
        if args.uri:
            result = await server.ask("resources/read", {"uri": args.uri}, progress)
            return self._context.output(*content.joined(result.get("contents")))
        found = await server.listed("resources/list", "resources")
        found += await server.listed("resources/templates/list", "resourceTemplates")
        rows = (
            content.described(each, each.get("uri") or each.get("uriTemplate"))
            for each in found
            if isinstance(each, dict)
        )
        return self._context.output("\n".join(rows))
