"""Which package registries the user has named, and the credentials for them. No host is listed here."""

import os
import re
import shutil
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from netrc import NetrcParseError, netrc
from pathlib import Path
from subprocess import DEVNULL
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import anyio

from bosal.net.address import host_named
from bosal.shell.network.tool_settings import Table, expanded, is_users
from bosal.workspace.paths import Workspace

_MAIN = ("indexurl", "defaultindex", "registry", "goproxy")
_NAMING = re.compile(r"(extra)?indexurl|findlinks|(default|registries.+)?index|url|.*registry(server)?|goproxy")
_AUTHORITIES = ("cert", "cafile", "cainfo", "httpcainfo", "cafilepath", "httpscafilepath")
_URL = re.compile(r"""(?:([\w-]+)=)?(?:sparse\+)?(https?://[^\s,|<>"]+)""", re.IGNORECASE)
# pip's help names its index, but not the host that has the index's files.
_PIPS_INDEX = """import sys
from pip._internal.models.index import PyPI
sys.stdout.write(f"{PyPI.simple_url} {PyPI.file_storage_domain}")"""
# How to ask each tool for the registry that it uses if none is set, and where that stands in the answer.
_DEFAULTS = {
    "pip": (("python3", "-Ic", _PIPS_INDEX), r"\S+"),
    "uv": (("uv", "help", "pip", "install"), r"default package index \(by default:\s+<(\S+)>"),
    "npm": (("npm", "config", "get", "registry", "--userconfig=/dev/null", "--logs-max=0"), r"\S+"),
    "go": (("go", "env", "GOPROXY", "GOSUMDB"), r"[^\s,|]+"),
}
_ASKING_SECONDS = 10


class Registry(NamedTuple):
    scheme: str
    host: str
    port: int
    path: str
    authorization: str = ""
    """The header that its credential makes."""


class Registries:
    def __init__(self, tables: Iterable[tuple[str, Table]], environ: Mapping[str, str], workspace: Workspace) -> None:
        self.secrets: set[str] = set()
        """The credentials, as the user wrote them."""
        self.authorities: list[str] = []
        """The files of certificates that the user's tools trust."""
        self.netrc = Path(environ.get("NETRC") or f"{environ.get('HOME', '')}/.netrc")
        self._environ, self._workspace = environ, workspace
        self._named: list[Registry] = []
        self._to_ask = dict(_DEFAULTS)
        self._asking = anyio.Lock()
        settings = [(tool, *each) for tool, table in tables for each in _flat(table, "", environ)]
        logins: dict[str, dict[str, str]] = {}
        """By the name of an index, or by the address that npm's settings put before them."""
        for tool, name, table in settings:
            logins.setdefault(f"{tool} {_plain(name)}" if name[:2] != "//" else name, {}).update(table)
        for tool, name, table in settings:
            self._read(tool, name, table, logins)
        for place, login in logins.items():
            if place.startswith("//") and (registry := self._registry(f"https:{place}", login)):
                plain = self._registry(f"http:{place}", login)  # Only for a registry that is named with http.
                self._named.append(plain if plain and any(plain[:3] == each[:3] for each in self._named) else registry)
        self._add_netrc()

    def _read(self, tool: str, name: str, table: dict[str, str], logins: dict[str, dict[str, str]]) -> None:
        for key, value in table.items():
            if key in _AUTHORITIES:
                self.authorities.append(value)
            if value and (key in _MAIN or key == "default"):
                self._to_ask.pop(tool, None)
            for label, url in _URL.findall(value) if _NAMING.fullmatch(key) else ():
                index = _plain(label or name) or key.removeprefix("registries").removesuffix("index")
                login = logins.get(f"{tool} {index}", {}) if name else table if tool == "yarn" else {}
                # As in UV_INDEX_NAME_PASSWORD and CARGO_REGISTRIES_NAME_TOKEN.
                for variable, secret in logins[f"{tool} "].items():
                    if found := re.fullmatch(f"(?:index|registries){index}(username|password|token)", variable):
                        login = login | {found[1]: secret}
                self._named += filter(None, [self._registry(url, login, bare=tool == "cargo")])

    def _registry(self, url: str, login: Mapping[str, str], *, bare: bool = False) -> Registry | None:
        """`bare` says that a token is sent with no scheme before it."""
        try:
            parts = urlsplit(url)
            host, port = host_named(parts.hostname or ""), parts.port or (443 if parts.scheme == "https" else 80)
            user, password = login.get("username", ""), login.get("password", "")
            password = b64decode(login["_password"]).decode() if "_password" in login else password
        except ValueError:
            return None
        if parts.username is not None:
            user, password = unquote(parts.username), unquote(parts.password or "")
        token = login.get("_authtoken") or login.get("npmauthtoken") or login.get("token", "")
        pair = login.get("_auth") or login.get("npmauthident") or (f"{user}:{password}" if user or password else "")
        self.secrets |= {token, pair, password or user, parts.password or "", login.get("_password", "")} - {""}
        header = (token if bare else f"Bearer {token}") if token else pair and _basic(pair)
        return Registry(parts.scheme, host, port, parts.path.rstrip("/"), header)

    def _add_netrc(self) -> None:
        with suppress(OSError, ValueError, NetrcParseError):
            hosts = netrc(self.netrc).hosts if is_users(self.netrc, self._workspace) else {}
            for at, each in enumerate(self._named):
                if not each.authorization and (login := hosts.get(each.host)):
                    self._named[at] = each._replace(authorization=_basic(f"{login[0]}:{login[2]}"))

    def local_ports(self) -> set[int]:
        """Those on the user's loopback to which a credential is sent."""
        return {each.port for each in self._named if each.authorization and local_name(each.host) == "localhost"}

    def at(self, host: str, port: int) -> list[Registry]:
        """Those that are known so far."""
        return [each for each in self._named if (local_name(each.host), each.port) == (local_name(host), port)]

    async def find(self, host: str, port: int, search_path: str) -> list[Registry]:
        """The tools are asked for their defaults only once a command wants a host that no setting names."""
        if not self.at(host, port) and local_name(host) != "localhost":
            async with self._asking, anyio.create_task_group() as group:
                while self._to_ask:
                    group.start_soon(self._ask, *self._to_ask.popitem()[1], search_path)
        return self.at(host, port)

    async def _ask(self, argv: tuple[str, ...], pattern: str, search_path: str) -> None:
        """Away from the project, and without the files or variables through which it could have a say."""
        program = shutil.which(argv[0], path=search_path)
        environ = {"PATH": search_path, "HOME": self._environ.get("HOME", os.devnull), "GOENV": "off"}
        if program and is_users(Path(program), self._workspace):
            with suppress(OSError), anyio.move_on_after(_ASKING_SECONDS):
                done = await anyio.run_process([program, *argv[1:]], stdin=DEVNULL, check=False, cwd="/", env=environ)
                said = re.findall(pattern, "" if done.returncode else done.stdout.decode(errors="replace"))
                urls = [each if "://" in each else f"https://{each}" for each in said if "." in each]
                self._named += filter(None, (self._registry(url, {}) for url in urls))


def authorization_for(registries: list[Registry], path: str) -> str:
    """Of those on one host, the nearest above the path. An index often keeps its files beside it, so any will do."""
    ranked = sorted(registries, key=lambda each: (path.startswith(f"{each.path}/"), len(each.path)))
    return next((each.authorization for each in reversed(ranked) if each.authorization), "")


def local_name(host: str) -> str:
    """One name for the user's loopback, however it is written."""
    return "localhost" if host in ("127.0.0.1", "::1") or host.endswith(".localhost") else host


def _flat(table: Table, name: str, environ: Mapping[str, str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each table at any depth, with its name, and its texts under plain keys."""
    texts = {}
    for key, value in ((str(key), value) for key, value in table.items()):
        items = value if isinstance(value, list) else [value]
        for inner in (each for each in items if isinstance(each, dict)):
            yield from _flat(inner, str(inner.get("name", re.sub("^https?:", "", key))), environ)
        text = expanded(" ".join(str(each) for each in items if each and not isinstance(each, dict)), environ)
        place, _, last = key.rpartition(":")
        if place.startswith("//"):
            yield place, {last.lower(): text}
        else:
            texts[_plain(key)] = text
    yield name, texts


def _plain(key: str) -> str:
    return re.sub(r"[\W_]", "", key.lower())


def _basic(pair: str) -> str:
    """npm keeps the pair encoded already."""
    return f"Basic {b64encode(pair.encode()).decode() if ':' in pair else pair}"
