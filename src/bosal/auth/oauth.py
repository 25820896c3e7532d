"""The messages of "Sign in with ChatGPT", which is OpenID Connect with PKCE. No I/O.

bosal registers under its own name: a first sign-in asks as `NEW_CLIENT`, and the redirect carries the
client id to use from then on.
"""

import base64
import hashlib
import secrets
from typing import Annotated
from urllib.parse import parse_qsl, urlencode

import msgspec
from msgspec import Meta, Struct

from bosal.auth.errors import SignInError
from bosal.auth.tokens import Tokens
from bosal.core.errors import ProviderError
from bosal.core.text import one_line, printable

AUTHORIZE_PATH = "/api/accounts/authorize"
TOKEN_PATH = "/api/accounts/oauth/token"
CALLBACK_PATH = "/auth/callback"
LOOPBACK = ("127.0.0.1", "localhost", "::1")
"""The only hosts that a token may reach over plain HTTP."""
NEW_CLIENT = "dynamic_agent_client"
RESOURCE = "https://api.openai.com/v1"
PLAN_SCOPE = "chatgpt.tokens.use.direct"
SCOPE = f"openid profile email offline_access resource.invoke {PLAN_SCOPE}"
_CLOCK_SKEW_SECONDS = 300
_ENDED = {"invalid_grant", "refresh_token_reused", "refresh_token_expired", "refresh_token_invalidated"}


class Stray(SignInError):
    """Not this attempt's redirect. The attempt can go on waiting."""


class Grant(Struct, frozen=True):
    """The token endpoint's reply."""

    access_token: Annotated[str, Meta(pattern=r"\A[!-~]+\Z")]
    expires_in: float = 3600
    refresh_token: str | None = None
    id_token: str | None = None
    scope: str | None = None

    def __repr__(self) -> str:
        return "Grant(...)"


class _Identity(Struct):
    iss: str
    aud: str | list[str]
    exp: float
    nonce: str = ""
    email: str | None = None


def challenge(verifier: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=").decode()


def redirect_fields(address: str, state: str, redirect_uri: str) -> dict[str, str]:
    """The fields of the address that the browser was sent to. Raises Stray."""
    query = "".join(address.split()).strip("\"'<>").partition("#")[0].rpartition("?")[2]
    fields = dict(parse_qsl(query))
    if "state" not in fields or not fields.keys() & {"code", "error"}:
        raise Stray(f"That is not the address that the browser ended on, which starts {redirect_uri}?")
    if not secrets.compare_digest(fields["state"].encode(errors="replace"), state.encode()):
        raise Stray("That address is from another sign-in. Open the latest link.")
    return fields


def code_in(redirect: dict[str, str]) -> str:
    if "error" in redirect:
        reason = printable(one_line(redirect.get("error_description") or redirect["error"], 200))
        raise SignInError(f"The sign-in was refused: {reason.rstrip('.')}.")
    return redirect["code"]


class Attempt:
    """One sign-in, from the address that the user opens to the tokens."""

    def __init__(self, server: str, port: int, install_id: str, client_id: str = NEW_CLIENT) -> None:
        self._server = server.rstrip("/")
        self._redirect_uri = f"http://127.0.0.1:{port}{CALLBACK_PATH}"
        self._install_id = install_id
        self._client_id = client_id
        self._state, self._nonce, self._verifier = (secrets.token_urlsafe(32) for _ in range(3))

    @property
    def url(self) -> str:
        query = {
            "response_type": "code",
            "client_id": self._client_id,
            "redirect_uri": self._redirect_uri,
            "scope": SCOPE,
            "resource": RESOURCE,
            "state": self._state,
            "nonce": self._nonce,
            "code_challenge": challenge(self._verifier),
            "code_challenge_method": "S256",
            "agent_name_hint": "bosal",
            "ext_agent_host_id": f"urn:uuid:{self._install_id}",
        }
        return f"{self._server}{AUTHORIZE_PATH}?{urlencode(query)}"

    def redirect(self, address: str) -> dict[str, str]:
        return redirect_fields(address, self._state, self._redirect_uri)

    def exchange_form(self, redirect: dict[str, str]) -> dict[str, str]:
        code = code_in(redirect)
        client_id = redirect.get("client_id", self._client_id)
        if client_id == NEW_CLIENT:
            raise SignInError("The sign-in server issued no client id. Try again, and paste the whole address.")
        return {
            "grant_type": "authorization_code",
            "client_id": client_id,
            "code": code,
            "code_verifier": self._verifier,
            "redirect_uri": self._redirect_uri,
            "resource": RESOURCE,
        }

    def tokens(self, grant: Grant, client_id: str, now: float) -> Tokens:
        identity = _identity(grant.id_token or "")
        checks = {
            "is from another issuer": identity.iss.rstrip("/") == self._server,
            "is for another client": client_id in ([identity.aud] if isinstance(identity.aud, str) else identity.aud),
            "has expired; check this machine's clock": identity.exp > now - _CLOCK_SKEW_SECONDS,
            "is from another sign-in": identity.nonce == self._nonce,
        }
        for problem, passed in checks.items():
            if not passed:
                raise SignInError(f"The server's ID token {problem}. Nothing was saved.")
        # A reply with no scope grants what was asked for (RFC 6749, 5.1).
        if grant.scope is not None and PLAN_SCOPE not in grant.scope.split():
            raise SignInError("The use of your ChatGPT plan was not granted. Sign in again and allow it.")
        if not grant.refresh_token:
            raise SignInError("The server sent no refresh token, so the sign-in would not last. Try again.")
        account = printable(one_line(identity.email or "", 200))
        return Tokens(client_id, grant.access_token, grant.refresh_token, now + grant.expires_in, account)


def _identity(id_token: str) -> _Identity:
    """TLS to the token endpoint vouches for it, in place of its signature (OpenID Connect Core, 3.1.3.7)."""
    try:
        _, claims, _ = id_token.split(".")
        return msgspec.json.decode(base64.urlsafe_b64decode(claims + "=="), type=_Identity)
    except ValueError:
        raise SignInError("The server sent no readable ID token. Nothing was saved.") from None


def refresh_form(old: Tokens) -> dict[str, str]:
    return {
        "grant_type": "refresh_token",
        "client_id": old.client_id,
        "refresh_token": old.refresh_token,
        "resource": RESOURCE,
    }


def renewed(old: Tokens, grant: Grant, now: float) -> Tokens:
    refresh_token = grant.refresh_token or old.refresh_token
    return Tokens(old.client_id, grant.access_token, refresh_token, now + grant.expires_in, old.account)


def read_grant(status: int, body: bytes) -> Grant:
    """Raises ProviderError: "auth" if only a new sign-in can help, and otherwise "transient"."""
    if status == 200:
        try:
            return msgspec.json.decode(body, type=Grant, strict=False)
        except ValueError:
            raise ProviderError("transient", "The sign-in server's reply holds no token.") from None
    code = _error_code(body) or f"HTTP {status}"
    ended = status == 401 or code in _ENDED
    raise ProviderError("auth" if ended else "transient", f"The sign-in server answered {code}.", code=code)


def _error_code(body: bytes) -> str:
    """Only the code is ever shown, since a description may quote the token."""
    try:
        reply = msgspec.json.decode(body)
    except ValueError:
        return ""
    match reply:
        case {"error": str(code) | {"code": str(code)}} if len(code) <= 40 and code.replace("_", "").isalpha():
            return code
    return ""
