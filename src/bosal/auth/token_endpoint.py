"""The one request that signing in and refreshing both make."""

import anyio
import httpx

from bosal.auth import oauth
from bosal.core.errors import ProviderError, UsageError
from bosal.net.http import new_client, tls_problem

ANSWER_SECONDS = 20.0


def token_url(server: str) -> httpx.URL:
    try:
        url = httpx.URL(server.rstrip("/") + oauth.TOKEN_PATH)
        if (url.scheme == "https" and url.host) or (url.scheme == "http" and url.host in oauth.LOOPBACK):
            return url
    except httpx.InvalidURL:
        pass
    raise UsageError("The provider's sign_in_url must be an https:// URL, or http:// on this machine.")


async def request_tokens(server: str, form: dict[str, str]) -> oauth.Grant:
    return await post_form(token_url(server), form, {})


async def post_form(endpoint: httpx.URL | str, form: dict[str, str], headers: dict[str, str]) -> oauth.Grant:
    """Raises ProviderError."""
    url = httpx.URL(endpoint)
    try:
        with anyio.fail_after(ANSWER_SECONDS):
            async with new_client() as client:
                response = await client.post(url, data=form, headers={"accept": "application/json", **headers})
    except (httpx.HTTPError, TimeoutError) as error:
        problem = tls_problem(error) or f"{str(error).rstrip('.') or 'it did not answer'}. Check your network"
        raise ProviderError("transient", f"Cannot reach the sign-in server {url.host}: {problem}.") from error
    return oauth.read_grant(response.status_code, response.content)
