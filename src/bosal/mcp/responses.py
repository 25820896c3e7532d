"""Reading what comes back over HTTP, and putting failures into words."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import httpx

from bosal.core.errors import BosalError
from bosal.core.text import one_line
from bosal.mcp.link import Expired, NeedsLogin
from bosal.mcp.oauth import challenged
from bosal.net.http import tls_problem
from bosal.net.jsonrpc import MOST_BYTES, Disconnected, decoded, result_of
from bosal.net.proxies import proxy_variable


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


async def body_of(response: httpx.Response, most: int = MOST_BYTES) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > most:
            raise Disconnected(f"Its reply is longer than {most:,} bytes.")
    return bytes(body)


def parsed(data: bytes) -> Any:
    try:
        return decoded(data)
    except (ValueError, RecursionError):
        return None


def origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


async def explain_refusal(response: httpx.Response, *, in_session: bool, has_key: bool) -> NoReturn:
    status, challenge = response.status_code, response.headers.get("www-authenticate", "")
    if status == 401 and has_key:
        raise BosalError("It refused the Authorization header (HTTP 401).")
    if status == 401:
        raise NeedsLogin("It needs a sign-in.")
    if status == 403 and "insufficient_scope" in challenge and not has_key:
        raise NeedsLogin(f"It needs more rights. Add to its scopes setting: {challenged(challenge, 'scope')}.")
    if response.next_request:
        raise BosalError(f"It redirects to {response.next_request.url.copy_with(query=None)}. Set that as its url.")
    body = await body_of(response)
    reply = parsed(body)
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
