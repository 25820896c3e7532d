"""A server at a URL: streamable HTTP, and the older form in which every reply comes down one stream."""

import hashlib
import re
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, NoReturn

import anyio
import httpx
from anyio.to_thread import run_sync

from bosal.auth.errors import CredentialError
from bosal.auth.sources import Renewing
from bosal.auth.tokens import Tokens
from bosal.auth.vault import SERVER_PREFIX, Vault
from bosal.config.paths import Home
from bosal.config.settings import ServerSettings
from bosal.core.errors import BosalError, ProviderError
from bosal.core.messages import Json
from bosal.core.text import one_line
from bosal.mcp.link import STATELESS, Expired, Link, NeedsLogin, routing_headers
from bosal.net.background import background
from bosal.net.http import CONNECT_TIMEOUT, new_client, proxy_variable, tls_problem
from bosal.net.jsonrpc import MOST_BYTES, Disconnected, Peer, decoded, framed, result_of
from bosal.net.sse import EventSplitter
from bosal.secrets.values import Secrets

NOTICE_SECONDS = 10.0
RECONNECT_SECONDS = 0.5
_EVENTS = "text/event-stream"
_SESSION = "mcp-session-id"


class Bearer(Renewing):
    """A sign-in is saved under the URL and not the name, so a project's server cannot get another's token."""

    def __init__(self, url: str, home: Home, environ: Mapping[str, str], secrets: Secrets) -> None:
        super().__init__(Vault(home, environ), SERVER_PREFIX + hashlib.sha256(url.encode()).hexdigest()[:24])
        self._secrets = secrets

    async def token(self, rejected: str | None = None) -> str:
        """Empty if there is no sign-in."""
        try:
            await self._update(rejected)
        except ProviderError as error:
            # One that was not rejected may still be good, and the server will say.
            if self._tokens and self._tokens.access_token == rejected:
                if error.kind == "auth" or error.code == "invalid_client":
                    raise NeedsLogin(f"Its sign-in has ended ({error.code}).") from error
                raise
        if not (tokens := self._tokens):
            return ""
        for secret in (tokens.access_token, tokens.refresh_token, tokens.client_secret):
            self._secrets.add(secret)
        return tokens.access_token

    async def save(self, tokens: Tokens) -> str:
        """Returns where they went."""
        async with self._vault.file.lock_async():
            return await run_sync(self._vault.put, self._name, "sign_in", tokens.encode())

    def forget(self) -> bool:
        """Returns whether there was one."""
        with self._vault.file.lock():
            return self._vault.delete(self._name)

    async def _saved(self) -> Tokens | None:
        try:
            return await super()._saved()
        except CredentialError as error:
            raise NeedsLogin(f"Its saved sign-in cannot be read. {error}") from error


class HttpLink(Link):
    def __init__(self, settings: ServerSettings, bearer: Bearer) -> None:
        super().__init__()
        self._url = settings.url
        self._headers = settings.headers
        self._bearer = None if "authorization" in settings.headers else bearer
        self._session = ""

    @asynccontextmanager
    async def opened(self, peer: Peer) -> AsyncIterator[None]:
        self._peer, self._client = peer, new_client()
        self._client.timeout = httpx.Timeout(None, connect=CONNECT_TIMEOUT)  # Each caller has a limit of its own.
        try:
            yield
        finally:
            with anyio.move_on_after(1, shield=True), suppress(BosalError):
                if self._session:
                    async with self._exchange("DELETE", self._url):
                        pass
            with anyio.move_on_after(1, shield=True):
                await self._client.aclose()

    async def send(self, message: Json) -> None:
        if "method" not in message or "id" not in message:
            with anyio.move_on_after(NOTICE_SECONDS):
                async with self._exchange("POST", self._url, message):
                    return
            return
        events = EventSplitter()
        async with self._exchange("POST", self._url, message) as response:
            if message["method"] == "initialize":
                self._session = response.headers.get(_SESSION, "")
            if await self._take(response, events, message["id"]):
                return
            kind = response.headers.get("content-type", "empty")
        if _EVENTS not in kind:
            raise Disconnected(f"Its reply ({kind}) is not MCP. Check the url, which often ends in /mcp.")
        while last_id := events.last_id:  # A server may hang up on a long call, and be asked for the rest.
            await anyio.sleep(RECONNECT_SECONDS)
            events = EventSplitter()
            events.last_id = last_id
            async with self._exchange("GET", self._url, after=last_id) as response:
                if await self._take(response, events, message["id"]):
                    return
        raise Disconnected("It hung up before it had answered.")

    async def listen(self) -> None:
        last_id, delay = b"", RECONNECT_SECONDS
        while True:
            events = EventSplitter()
            try:
                async with self._exchange("GET", self._url, after=last_id) as response:
                    if _EVENTS not in response.headers.get("content-type", ""):
                        return
                    await self._take(response, events)
            except Disconnected:
                pass
            except BosalError:  # It offers no such stream, or not to this session.
                return
            last_id, delay = events.last_id or last_id, min(2 * delay, 60)
            await anyio.sleep(delay)

    async def _take(self, response: httpx.Response, events: EventSplitter, awaited: object = None) -> bool:
        """Pass on the messages in a response, and stop with True at the reply to the `awaited` request."""
        if _EVENTS not in response.headers.get("content-type", ""):
            return self._pass_on(await _body_of(response), awaited)
        try:
            async for chunk in response.aiter_bytes():
                if self._pass_all(events.feed(chunk), awaited):
                    return True
        except httpx.TransportError:
            return False
        return self._pass_all(events.close(), awaited)

    def _pass_all(self, events: list[bytes], awaited: object) -> bool:
        """Also those that follow the awaited reply."""
        replies = [self._pass_on(data, awaited) for data in events]
        return any(replies)

    def _pass_on(self, data: bytes, awaited: object) -> bool:
        value = _parsed(data)
        listed = value if isinstance(value, list) else [value]
        messages = [each for each in listed if isinstance(each, dict) and "jsonrpc" in each]
        for message in messages:
            self._peer.receive(message)
        return awaited is not None and any(each.get("id") == awaited and "method" not in each for each in messages)

    @asynccontextmanager
    async def _exchange(
        self, method: str, url: str, message: Json | None = None, after: bytes = b""
    ) -> AsyncIterator[httpx.Response]:
        """Yields a response that says yes, with its body unread."""
        headers = self._headers | {"accept": _EVENTS if method == "GET" else f"application/json, {_EVENTS}"}
        if not message or message.get("method") != "initialize":
            headers |= {_SESSION: self._session, "mcp-protocol-version": self.version}
        if message:
            headers["content-type"] = "application/json"
            if self.version == STATELESS:
                headers |= routing_headers(message, self.schemas)
        headers["last-event-id"] = after.decode("ascii", "ignore")
        headers = {name: value for name, value in headers.items() if value}
        with reaching(url):
            response = await self._request(method, url, headers, framed(message) if message else None)
            try:
                if not response.is_success:
                    await _explain_refusal(response, in_session=_SESSION in headers, has_key=not self._bearer)
                yield response
            finally:
                with anyio.CancelScope(shield=True):
                    await response.aclose()

    async def _request(self, method: str, url: str, headers: dict[str, str], body: bytes | None) -> httpx.Response:
        token = await self._bearer.token() if self._bearer else ""
        renewed, redirects = False, 0
        while True:
            signed = headers | ({"authorization": f"Bearer {token}"} if token else {})
            request = self._client.build_request(method, url, headers=signed, content=body)
            response = await self._client.send(request, stream=True)
            moved = response.next_request if response.status_code in (307, 308) else None
            # Headers can hold keys, so they follow a redirect only within the server, as from /mcp to /mcp/.
            if moved and _origin(moved.url) == _origin(request.url) and redirects < 3:
                url, redirects = str(moved.url), redirects + 1
                await response.aclose()
            elif response.status_code == 401 and token and self._bearer and not renewed:
                await response.aclose()
                token, renewed = await self._bearer.token(rejected=token), True
            else:
                return response


class SseLink(HttpLink):
    """The stream's first event names the address to post to."""

    @asynccontextmanager
    async def opened(self, peer: Peer) -> AsyncIterator[None]:
        self._inbox, self._named = "", anyio.Event()
        async with super().opened(peer), background() as tasks:
            tasks.start_soon(self._read)
            yield

    async def send(self, message: Json) -> None:
        await self._named.wait()
        async with self._exchange("POST", self._inbox, message):
            pass

    async def listen(self) -> None:
        pass

    async def _read(self) -> None:
        events = EventSplitter()
        async with self._exchange("GET", self._url) as response:
            async for chunk in response.aiter_bytes():
                for data in events.feed(chunk):
                    if self._inbox:
                        self._pass_on(data, None)
                        continue
                    inbox = response.url.join(data.decode().strip())
                    if _origin(inbox) != _origin(response.url):
                        raise Disconnected("It asked for messages to be sent to another host.")
                    self._inbox = str(inbox)
                    self._named.set()
        raise Disconnected("It closed the connection.")


@contextmanager
def reaching(url: str) -> Iterator[None]:
    """Turns a network's failure into words. They leave out the path, which can be a key."""
    try:
        yield
    except (httpx.InvalidURL, UnicodeError) as error:
        raise Disconnected("Its url is not valid.") from error
    except (httpx.HTTPError, OSError) as error:
        address = httpx.URL(url)
        proxy = proxy_variable(address)
        problem = tls_problem(error) or str(error).rstrip(".") or "it did not answer"
        advice = f" Check the proxy in {proxy}, or list the host in NO_PROXY." if proxy else ""
        raise Disconnected(f"Cannot reach {address.netloc.decode()}: {problem}.{advice}") from error


async def _body_of(response: httpx.Response, most: int = MOST_BYTES) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > most:
            raise Disconnected(f"Its reply is longer than {most:,} bytes.")
    return bytes(body)


def _parsed(data: bytes) -> Any:
    try:
        return decoded(data)
    except (ValueError, RecursionError):
        return None


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def challenged(challenge: str, name: str) -> str:
    """One field of a WWW-Authenticate header."""
    found = re.search(rf'(?i)(?<![\w-]){name}\s*=\s*(?:"([^"]*)"|([^\s,]+))', challenge)
    return (found[1] or found[2] or "") if found else ""


async def _explain_refusal(response: httpx.Response, *, in_session: bool, has_key: bool) -> NoReturn:
    status, challenge = response.status_code, response.headers.get("www-authenticate", "")
    if status == 401 and has_key:
        raise BosalError("It refused the Authorization header (HTTP 401).")
    if status == 401:
        raise NeedsLogin("It needs a sign-in.")
    if status == 403 and "insufficient_scope" in challenge and not has_key:
        raise NeedsLogin(f"It needs more rights. Add to its scopes setting: {challenged(challenge, 'scope')}.")
    if response.next_request:
        raise BosalError(f"It redirects to {response.next_request.url.copy_with(query=None)}. Set that as its url.")
    body = await _body_of(response)
    reply = _parsed(body)
    error = reply.get("error") if isinstance(reply, dict) else None
    code = error.get("code") if isinstance(error, dict) else None
    # The protocol says 404, but servers that began as the TypeScript example say 400.
    if in_session and (status == 404 or (status == 400 and b"session" in body.lower())):
        raise Expired("It has forgotten this session.")
    if isinstance(code, int) and status < 500:
        result_of(reply)
    said = "" if body.lstrip().startswith(b"<") else one_line(body.decode(errors="replace"), 200).rstrip(".")
    advice = ' Check the url; an older server needs the type "sse".' if status in (404, 405) else ""
    problem = f"It answered HTTP {status}{f': {said}' if said else ''}.{advice}"
    raise Disconnected(problem) if status >= 500 else BosalError(problem)
