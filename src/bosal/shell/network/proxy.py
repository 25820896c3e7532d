"""The HTTP proxy that confined commands go through.

It tunnels to a host unopened. For one of the user's registries it reads each request instead, also inside TLS, so
that a read gets the user's credential and anything else is asked about. Tools keep the registry's real address, and
so do the lock files that they write.
"""

import re
import socket
from base64 import b64decode
from collections.abc import Callable
from contextlib import AsyncExitStack, aclosing, suppress
from http import HTTPStatus
from urllib.parse import urlsplit

import anyio
import h11
import httpx

from bosal.core.errors import Denied
from bosal.core.text import one_line
from bosal.net.address import authority, host_named
from bosal.net.tunnel import Stream, proxy_login, relay
from bosal.shell.network.certificates import Certificates
from bosal.shell.network.registries import authorization_for, local_name
from bosal.shell.network.routes import Route, Routes, Unreachable
from bosal.shell.network.token_free import WITHHELD
from bosal.shell.network.traffic import Traffic

HEAD_SECONDS = 60
SILENT_SECONDS = 300
_FIRST_WORD_SECONDS = 0.5
_HTTP = re.compile(rb"[A-Z]+ \S+ HTTP/1")
_READS = (b"GET", b"HEAD")
# npm's audit and git's fetch only ask, though they do so by POST.
_QUERY = re.compile(rb"[^?#]*/(-/npm/v1/security/(advisories/bulk|audits(/quick)?)|git-upload-pack)")
_THIS_HOP = {b"host", b"connection", b"proxy-connection", b"proxy-authorization", b"keep-alive", b"upgrade", b"expect"}


class _Stranger(Exception):
    """The request does not come from one of this session's commands."""


class _Peer:
    """One side of a conversation in HTTP."""

    def __init__(self, stream: Stream, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.stream, self.http = stream, h11.Connection(role)

    async def receive(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.stream.read(timeout=SILENT_SECONDS))
        return event

    async def send(self, event: h11.Event) -> None:
        await self.stream.write(self.http.send(event) or b"")

    async def pass_body(self, other: "_Peer") -> None:
        while isinstance(event := await self.receive(), h11.Data):
            await other.send(event)
        await other.send(h11.EndOfMessage())

    def begin_again(self) -> bool:
        """Whether the connection can take another request."""
        if again := {*self.http.states.values()} == {h11.DONE} and not self.stream.reader.at_eof():
            self.http.start_next_cycle()
        return again


class Proxy:
    def __init__(self, routes: Routes, certificates: Certificates, identify: Callable[[str], Traffic | None]) -> None:
        """`identify` finds a command by the USER:PASSWORD that it gave the proxy."""
        self._routes, self._certificates, self._identify = routes, certificates, identify

    async def serve(self, connection: socket.socket) -> None:
        async with aclosing(await Stream.accepted(connection)) as stream:
            await self._converse(stream, None)

    async def serve_port(self, connection: socket.socket, port: int, traffic: Traffic) -> None:
        """For a connection that was meant for a port on the user's loopback."""
        route = await self._routes.to("localhost", port)
        tls = self._certificates.server("localhost") if route.scheme == "https" else None
        async with aclosing(await Stream.accepted(connection, tls)) as stream:
            if route.registries:
                await self._converse(stream, (route, traffic))
                return
            try:
                async with self._routes.open(route, traffic) as upstream:
                    await relay(stream, upstream)
            except Unreachable:
                pass
            except Denied as error:  # npm would try a closed connection again for over a minute, but not a 403.
                with suppress(TimeoutError):
                    if _HTTP.match(await stream.read(timeout=_FIRST_WORD_SECONDS)):
                        await _refuse(_Peer(stream, h11.SERVER), 403, str(error))

    async def _converse(self, stream: Stream, fixed: tuple[Route, Traffic] | None) -> None:
        """`fixed` says where every request goes, and whose it is. Without it, each request says so itself."""
        client = _Peer(stream, h11.SERVER)
        try:
            await self._take_requests(client, fixed)
        except _Stranger:
            await _refuse(client, 407, "Use the whole address in HTTP_PROXY, with its user name and password.")
        except Denied as error:
            await _refuse(client, 403, str(error))
        except (Unreachable, httpx.ProxyError) as error:
            await _refuse(client, 502, str(error))
        except TimeoutError:
            await _refuse(client, 408 if client.http.their_state is not h11.DONE else 504, "Nothing came in time.")
        except (h11.ProtocolError, ValueError) as error:
            status = 502 if client.http.their_state is h11.DONE else getattr(error, "error_status_hint", 400)
            await _refuse(client, status, f"This is not valid HTTP for a proxy: {one_line(str(error), 200)}.")

    async def _take_requests(self, client: _Peer, fixed: tuple[Route, Traffic] | None) -> None:
        server: _Peer | None = None
        last = None
        async with AsyncExitStack() as stack:
            while True:
                with anyio.fail_after(HEAD_SECONDS):
                    if not isinstance(request := await client.receive(), h11.Request):
                        return
                route, traffic = fixed or await self._address(request)
                if request.method == b"CONNECT" and not fixed:
                    await self._tunnel(client, route, traffic)
                    return
                target, headers = await _outgoing(request, route, traffic)
                if not (server and last == route and server.begin_again()):
                    await stack.aclose()
                    server = _Peer(await stack.enter_async_context(self._routes.open(route, traffic)), h11.CLIENT)
                    last = route
                await _exchange(client, server, h11.Request(method=request.method, target=target, headers=headers))
                if not client.begin_again():
                    return

    async def _address(self, request: h11.Request) -> tuple[Route, Traffic]:
        tunnels, target = request.method == b"CONNECT", request.target.decode("ascii")
        parts = urlsplit(f"//{target}" if tunnels else target)
        if not (parts.port if tunnels else parts.scheme in ("http", "https")):
            raise ValueError("it needs a whole URL, or CONNECT with HOST:PORT")
        host, port = host_named(parts.hostname or ""), parts.port or (443 if parts.scheme == "https" else 80)
        login = b64decode(dict(request.headers).get(b"proxy-authorization", b"").partition(b" ")[2])
        if not (traffic := self._identify(login.decode())):
            raise _Stranger
        return await self._routes.to(host, port, parts.scheme), traffic

    async def _tunnel(self, client: _Peer, route: Route, traffic: Traffic) -> None:
        opened = h11.Response(status_code=200, reason=b"OK", headers=[])
        if route.registries:
            await traffic.admit(local_name(route.host), route.port, "download")
            tls = self._certificates.server(local_name(route.host)) if route.scheme == "https" else None
            await client.send(opened)
            if tls:
                await client.stream.writer.start_tls(tls)
            await self._converse(client.stream, (route, traffic))
            return
        async with self._routes.open(route, traffic) as upstream:
            await client.send(opened)
            await upstream.write(client.http.trailing_data[0])
            await relay(client.stream, upstream)


async def _outgoing(request: h11.Request, route: Route, traffic: Traffic) -> tuple[bytes, list[tuple[bytes, bytes]]]:
    """The target and headers to send on. The host is the one that was allowed, whatever the request's own says."""
    place = authority(route.host, route.port).removesuffix(":443" if route.scheme == "https" else ":80").encode()
    path = b"/" + re.sub(rb"(?i)^https?://[^/?]*", b"", request.target).removeprefix(b"/")
    headers = {name: value for name, value in request.headers if name == b"authorization"}
    if WITHHELD.encode() in headers.get(b"authorization", b""):
        headers.clear()
    if route.registries and request.method in _READS:
        if authorization := authorization_for(route.registries, path.decode()):
            headers[b"authorization"] = authorization.encode()
    elif route.registries and not (request.method == b"POST" and _QUERY.fullmatch(path)):
        await traffic.admit(local_name(route.host), route.port, "publish")
        traffic.note(f"A {request.method.decode()} went to {place.decode()} without the user's credentials.")
    kept = [each for each in request.headers if each[0] not in (*_THIS_HOP, b"authorization")]
    if route.ends_at_proxy and (proxy := route.users_proxy):
        path, kept = b"http://" + place + path, kept + proxy_login(proxy)
    return path, [(b"host", place), *headers.items(), *kept]


async def _exchange(client: _Peer, server: _Peer, request: h11.Request) -> None:
    await server.send(request)
    if client.http.they_are_waiting_for_100_continue:
        await client.send(h11.InformationalResponse(status_code=100, headers=[]))
    await client.pass_body(server)
    while not isinstance(reply := await server.receive(), h11.Response):
        if not isinstance(reply, h11.InformationalResponse):
            raise Unreachable("The server closed the connection without an answer.")
    headers = [each for each in reply.headers.raw_items() if each[0].lower() not in _THIS_HOP]
    await client.send(h11.Response(status_code=reply.status_code, reason=reply.reason, headers=headers))
    await server.pass_body(client)


async def _refuse(client: _Peer, status: int, text: str) -> None:
    """Once a reply has begun, closing the connection is the only way left to say that it failed."""
    if client.http.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
        return
    body = f"bosal's sandbox: {text}\n".encode()
    headers = {"content-type": "text/plain; charset=utf-8", "content-length": len(body), "connection": "close"}
    headers |= {"proxy-authenticate": 'Basic realm="bosal"'} if status == 407 else {}
    lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", *(f"{name}: {each}" for name, each in headers.items())]
    await client.stream.write("\r\n".join(lines).encode() + b"\r\n\r\n" + body)
    with anyio.move_on_after(1):  # Closing with an upload unread would reset the connection, and lose the reply.
        while await client.stream.read():
            pass
