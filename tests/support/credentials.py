"""Credentials in a project's home, and a strict sign-in server for them."""

import base64
import hashlib
import json
import threading
import time
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlencode, urlsplit

from bosal.auth.credentials import Credentials
from bosal.auth.tokens import Tokens
from bosal.config.paths import Home
from bosal.config.providers import Vendor
from bosal.testing.script import Raw
from bosal.testing.server import serve

MISSING = "keyring.backends.fail.Keyring"
DISABLED = "keyring.backends.null.Keyring"
WORKING, LOCKED, HANGING, LEAKING = (
    f"tests.support.child.fake_keyrings.{name}" for name in ("Working", "Locked", "Hanging", "Leaking")
)


def credentials_in(folder, backend=MISSING, **environ):
    return Credentials(Home.at(folder), {"PYTHON_KEYRING_BACKEND": backend, **environ})


def use_keyring(project, backend):
    """For the processes that the project starts."""
    project.environ["PYTHON_KEYRING_BACKEND"] = backend.removeprefix("tests.support.child.")


def save_tokens(credentials, access, refresh, lasting):
    tokens = Tokens("issued-1", access, refresh, time.time() + lasting)
    credentials.vault.put("chatgpt", "sign_in", tokens.encode())


def saved_tokens(credentials):
    found = credentials.vault.get("chatgpt")
    return found and Tokens.decode(found.secret)


def _base64(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def _json(status, body):
    return Raw([json.dumps(body).encode()], status, {"content-type": "application/json"})


class SignInServer:
    """Checks PKCE, issues a client id, and takes each code and refresh token once."""

    def __init__(self):
        self.url = ""
        self.links = []
        self.forms = []
        self.refresh_tokens = {"refresh-0"}
        self.redirect_changes, self.claim_changes, self.grant_changes = {}, {}, {}
        self.refusal = None
        self.before_reply = lambda: None
        self._codes = {}
        self._lock = threading.Lock()

    @contextmanager
    def running(self):
        with serve(self._answer) as url:
            self.url = url.removesuffix("/v1")
            yield self

    @property
    def vendor(self):
        return Vendor(sign_in_url=self.url)

    def approve(self, link):
        """The address that a browser ends on once the user has agreed."""
        assert link.startswith(f"{self.url}/api/accounts/authorize?")
        asked = dict(parse_qsl(urlsplit(link).query))
        self.links.append(asked)
        fields = {"code": f"code-{len(self.links)}", "state": asked["state"]}
        if asked["client_id"] == "dynamic_agent_client":
            fields["client_id"] = f"issued-{len(self.links)}"
        self._codes[fields["code"]] = asked | fields
        changed = {name: value for name, value in (fields | self.redirect_changes).items() if value}
        return f"{asked['redirect_uri']}?{urlencode(changed)}"

    def _answer(self, method, path, headers, body):
        if (method, path) != ("POST", "/api/accounts/oauth/token"):
            return _json(404, {})
        form = dict(parse_qsl(body.decode()))
        with self._lock:
            self.forms.append(form)
            if self.refusal:
                reply = _json(*self.refusal)
            else:
                reply = self._refresh(form) if form["grant_type"] == "refresh_token" else self._exchange(form)
        self.before_reply()
        return reply

    def _exchange(self, form):
        asked = self._codes.pop(form["code"], None)
        proof = _base64(hashlib.sha256(form["code_verifier"].encode()).digest())
        same = asked and all(form[name] == asked[name] for name in ("client_id", "redirect_uri", "resource"))
        if not same or proof != asked["code_challenge"]:
            return _json(400, {"error": "invalid_grant"})
        claims = {"iss": self.url, "aud": [asked["client_id"]], "exp": time.time() + 60, "nonce": asked["nonce"]}
        claims |= {"email": "ada@example.com", **self.claim_changes}
        return self._grant(scope=asked["scope"], id_token=f"e30.{_base64(json.dumps(claims).encode())}.c2ln")

    def _refresh(self, form):
        if form["refresh_token"] not in self.refresh_tokens:
            return _json(400, {"error": {"code": "refresh_token_reused", "message": form["refresh_token"]}})
        self.refresh_tokens.remove(form["refresh_token"])
        return self._grant()

    def _grant(self, **fields):
        number = len(self.forms)
        self.refresh_tokens.add(f"refresh-{number}")
        fields |= {"access_token": f"access-{number}", "refresh_token": f"refresh-{number}", "expires_in": 3600}
        return _json(200, {name: value for name, value in (fields | self.grant_changes).items() if value})
