"""The messages of signing in to a server: OAuth with discovery, registration, PKCE and a resource. No I/O."""

import base64
import re
import secrets
from urllib.parse import quote, urlencode, urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bosal.auth import oauth
from bosal.auth.errors import SignInError
from bosal.auth.tokens import EARLY_SECONDS
from bosal.core.messages import Json


class Protected(Struct):
    """What a server publishes about who guards it (RFC 9728)."""

    resource: str
    authorization_servers: list[str] = []
    scopes_supported: list[str] | None = None


class Authority(Struct):
    """What a sign-in server publishes about itself (RFC 8414)."""

    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    registration_endpoint: str | None = None
    scopes_supported: list[str] | None = None
    code_challenge_methods_supported: list[str] | None = None
    token_endpoint_auth_methods_supported: list[str] | None = None


class Registration(Struct, frozen=True):
    client_id: str
    client_secret: str | None = None
    token_endpoint_auth_method: str | None = None

    def __repr__(self) -> str:
        return "Registration(...)"


class Login(Struct, frozen=True):
    """What a sign-in leaves behind. It is stored, so a new field needs a default."""

    client: Registration
    token_endpoint: str
    resource: str
    access_token: str = ""
    refresh_token: str = ""
    renew_at: float = 0.0

    def is_due(self, now: float, rejected: str) -> bool:
        return bool(self.refresh_token) and (self.access_token == rejected or now > self.renew_at)

    def granted(self, grant: oauth.Grant, now: float) -> "Login":
        return replace(
            self,
            access_token=grant.access_token,
            refresh_token=grant.refresh_token or self.refresh_token,
            renew_at=now + max(grant.expires_in - EARLY_SECONDS, grant.expires_in / 2),
        )

    def token_request(self, form: dict[str, str]) -> tuple[dict[str, str], dict[str, str]]:
        """The whole form, and the headers."""
        client = self.client
        form = form | {"client_id": client.client_id, "resource": self.resource}
        if not client.client_secret or client.token_endpoint_auth_method == "none":
            return form, {}
        if client.token_endpoint_auth_method == "client_secret_post":
            return form | {"client_secret": client.client_secret}, {}
        pair = f"{quote(client.client_id, safe='')}:{quote(client.client_secret, safe='')}"
        return form, {"authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()

    def __repr__(self) -> str:
        return "Login(...)"


def challenged(challenge: str, name: str) -> str:
    """One field of a WWW-Authenticate header."""
    found = re.search(rf'(?i)(?<![\w-]){name}\s*=\s*(?:"([^"]*)"|([^\s,]+))', challenge)
    return (found[1] or found[2] or "") if found else ""


def site(url: str) -> str:
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].lower()
    return f"{parts.scheme}://{host.removesuffix(':443' if parts.scheme == 'https' else ':80')}"


def canonical(url: str) -> str:
    return site(url) + urlsplit(url).path.rstrip("/")


def well_known(url: str, name: str) -> str:
    return f"{site(url)}/.well-known/{name}{urlsplit(url).path.rstrip('/')}"


def protected_addresses(url: str, challenge: str) -> list[str]:
    guesses = [well_known(each, "oauth-protected-resource") for each in (url, site(url))]
    return list(dict.fromkeys(filter(None, [challenged(challenge, "resource_metadata"), *guesses])))


def authority_addresses(issuer: str) -> list[str]:
    inserted = [well_known(issuer, name) for name in ("oauth-authorization-server", "openid-configuration")]
    return list(dict.fromkeys([*inserted, f"{canonical(issuer)}/.well-known/openid-configuration"]))


def safe(address: str, server_url: str) -> str:
    """A server chooses these addresses, so one that is elsewhere may not point bosal at plain HTTP on this machine."""
    parts = urlsplit(address)
    both_here = parts.hostname in oauth.LOOPBACK and urlsplit(server_url).hostname in oauth.LOOPBACK
    if (parts.scheme == "https" and parts.hostname) or (parts.scheme == "http" and both_here):
        return address
    raise SignInError(f"The sign-in would go through {site(address)}, which is not https.")


def resource_of(url: str, protected: Protected | None) -> str:
    """Whom the token is for. A server that named another could spend the token there."""
    if protected and not f"{canonical(url)}/".startswith(f"{canonical(protected.resource)}/"):
        raise SignInError(f"The server asks for a token for {protected.resource}, which is not its own address.")
    return protected.resource if protected else canonical(url)


def scope_of(given: tuple[str, ...], challenge: str, protected: Protected | None, authority: Authority) -> str:
    published = protected.scopes_supported if protected else None
    scopes = [*(given or challenged(challenge, "scope").split() or published or [])]
    lasting = ["offline_access"] if scopes and "offline_access" in (authority.scopes_supported or ()) else []
    return " ".join(dict.fromkeys([*scopes, *lasting]))


def secret_method(authority: Authority) -> str:
    methods = authority.token_endpoint_auth_methods_supported or ()
    return "client_secret_post" if "client_secret_post" in methods else "client_secret_basic"


def application(authority: Authority, redirect_uri: str, scope: str) -> Json:
    public = "none" in (authority.token_endpoint_auth_methods_supported or ["none"])
    return {
        "client_name": "bosal",
        "application_type": "native",
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none" if public else secret_method(authority),
    } | ({"scope": scope} if scope else {})


class Attempt:
    """One sign-in, from the address that the user opens to the form that gets the tokens."""

    def __init__(self, authority: Authority, login: Login, redirect_uri: str, scope: str) -> None:
        if "S256" not in (authority.code_challenge_methods_supported or ["S256"]):
            raise SignInError("The sign-in server does not offer PKCE with S256, which keeps a code from being stolen.")
        self._issuer, self._redirect_uri = authority.issuer, redirect_uri
        self._state, self._verifier = secrets.token_urlsafe(32), secrets.token_urlsafe(48)
        query = {
            "response_type": "code",
            "client_id": login.client.client_id,
            "redirect_uri": redirect_uri,
            "resource": login.resource,
            "state": self._state,
            "code_challenge": oauth.challenge(self._verifier),
            "code_challenge_method": "S256",
        } | ({"scope": scope} if scope else {})
        endpoint = authority.authorization_endpoint
        self.url = f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query)}"

    def redirect(self, address: str) -> dict[str, str]:
        return oauth.redirect_fields(address, self._state, self._redirect_uri)

    def exchange_form(self, redirect: dict[str, str]) -> dict[str, str]:
        if redirect.get("iss", self._issuer).rstrip("/") != self._issuer.rstrip("/"):
            raise SignInError("The browser came back from another sign-in server. Nothing was saved.")
        return {
            "grant_type": "authorization_code",
            "code": oauth.code_in(redirect),
            "code_verifier": self._verifier,
            "redirect_uri": self._redirect_uri,
        }
