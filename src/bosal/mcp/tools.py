"""A server's tools and resources for the dispatcher: their names, their calls, and what they return."""

import base64
import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from typing import Annotated, Any

import anyio
import msgspec

from bosal.config.rules import Rule
from bosal.context.tokens import CHARS_PER_TOKEN
from bosal.core.errors import ToolError
from bosal.core.facts import Facts
from bosal.core.messages import Image, Json
from bosal.core.text import nearest
from bosal.dispatch.contract import Arguments, Freeform, Output, Progress, SchemaTool, Tool, Uses
from bosal.mcp import schemas
from bosal.mcp.server import Server
from bosal.secrets.values import Secrets
from bosal.shell.capture import MODEL_BYTES, Capture
from bosal.workspace.scaling import Fitted, fitted

MOST_DESCRIPTION = 2_000
MOST_IMAGES = 8
LONGEST = 64
_DIGEST = 8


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
                return Output(capture.take(), failed, images=images, facts=Facts(artifacts=capture.stored))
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
        text, images = await anyio.to_thread.run_sync(of_call, result)
        return self._context.output(text, images, failed=result.get("isError") is True)


class ResourceArguments(Arguments, frozen=True):
    server: str
    uri: Annotated[str, msgspec.Meta(description="Without it, lists them")] = ""


class Resources(Tool[ResourceArguments]):
    name, kind = "mcp_resource", "load"
    description = "Read a resource of an MCP server."
    arguments = ResourceArguments
    lean = True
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
            return self._context.output(*await anyio.to_thread.run_sync(joined, result.get("contents")))
        found = await server.listed("resources/list", "resources")
        found += await server.listed("resources/templates/list", "resourceTemplates")
        rows = (described(each, each.get("uri") or each.get("uriTemplate")) for each in found if isinstance(each, dict))
        return self._context.output("\n".join(rows))


def of_call(result: Json) -> tuple[str, tuple[Image, ...]]:
    blocks = result["content"] if isinstance(result.get("content"), list) else []
    text, images = joined(blocks)
    data = result.get("structuredContent")
    # Servers are meant to repeat it as text, and it should be paid for only once.
    if data is not None and not _is_repeated(data, blocks):
        text = f"{text}\n{msgspec.json.encode(data).decode()}".lstrip("\n")
    return text, images


def _is_repeated(data: Any, blocks: list[Any]) -> bool:
    texts = [each["text"] for each in blocks if isinstance(each, dict) and isinstance(each.get("text"), str)]
    values = [_json_in(text) for text in texts]
    if isinstance(data, dict) and data.keys() == {"result"}:  # How the Python SDK wraps what is not an object.
        inner = data["result"]
        if inner in texts or inner in values or (texts and inner in (texts, values)):
            return True
    return data in values


def _json_in(text: str) -> Any:
    """The value that a text holds, perhaps after a caption or in a code block. Failing that, the text itself."""
    for candidate in (text, text[text.find("{") : text.rfind("}") + 1]):
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(candidate)
    return text


def joined(blocks: Any, most_images: int = MOST_IMAGES) -> tuple[str, tuple[Image, ...]]:
    """Whatever cannot be passed on is named in its place. Blocks while it scales an image."""
    texts: list[str] = []
    images: list[Image] = []
    for block in blocks if isinstance(blocks, list) else [blocks]:
        match block:
            case {"text": str(text)}:
                texts.append(text)
            case {"resource": {"text": str(text)} as resource}:
                texts.append(f"[{resource.get('uri', 'A resource')}]\n{text}")
            case {"type": "resource_link", "uri": uri}:
                texts.append(f"[Resource: {described(block, uri)}]")
            case {"data": str(data)} | {"blob": str(data)} | {"resource": {"blob": str(data)}}:
                if len(images) < most_images and (fit := _image(data)):
                    images.append(fit.image)
                    texts.append(f"[Image {len(images)}: {fit.size}]" if fit.scaled else f"[Image {len(images)}]")
                else:
                    kind = (block["resource"] if isinstance(block.get("resource"), dict) else block).get("mimeType")
                    texts.append(f"[Left out: {len(data) * 3 // 4:,} bytes of {kind or 'binary data'}]")
            case _ if block is not None:
                texts.append(msgspec.json.encode(block).decode())
    return "\n".join(texts), tuple(images)


def described(resource: Json, uri: object) -> str:
    return " - ".join(str(each) for each in (uri, resource.get("name"), resource.get("description")) if each)


def _image(data: str) -> Fitted | None:
    """Judged by its bytes, since servers mislabel, and one that a provider refuses would spoil every later request."""
    encoded = "".join(data.rpartition(",")[2].split())  # Some send a data: URL.
    try:
        return fitted(base64.b64decode(encoded, validate=True))
    except ValueError:
        return None


def plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def full_name(server: str, name: str) -> str:
    """As Claude Code has it, which is how rules name it."""
    return f"mcp__{plain(server)}__{plain(name)}"


def shortened(server: str, name: str) -> str:
    """The digest depends on nothing but the two names, so it is the same in every session."""
    digest = hashlib.sha256(f"{server}\0{name}".encode()).hexdigest()[:_DIGEST]
    room = LONGEST - len(full_name("", "")) - _DIGEST - 1
    # The server's part stays whole where it can, for matchers such as `mcp__db__.*`.
    kept = server[: room - min(len(name), 16)]
    return f"{full_name(kept, name[: room - len(kept)])}_{digest}"


class Names:
    """Names that every provider takes, for tools that can be called anything. Once given, one keeps its meaning."""

    def __init__(self) -> None:
        self._owners: dict[str, tuple[str, str]] = {}

    def give(self, server: str, names: Iterable[str]) -> dict[str, str]:
        given = {}
        for name in sorted(names, key=lambda name: (plain(name) != name, name)):  # `a_b` has the claim, not `a.b`.
            full = full_name(server, name)
            free = len(full) <= LONGEST and self._owners.setdefault(full, (server, name)) == (server, name)
            given[name] = full if free else shortened(server, name)
        return given
