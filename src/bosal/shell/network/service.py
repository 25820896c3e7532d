"""A session's network: what each command is given, and what is told of it afterwards."""

import os
import re
import socket
from collections.abc import Callable, Mapping
from hmac import compare_digest
from pathlib import Path

import anyio

from bosal.shell.network import Activity, Outlet
from bosal.shell.network.certificates import Certificates
from bosal.shell.network.ports import Acceptor, NewSocket, Ports, SeparatePorts, SharedPorts
from bosal.shell.network.proxy import Proxy
from bosal.shell.network.registries import Registries
from bosal.shell.network.routes import Routes
from bosal.shell.network.token_free import text_without_tokens, variables_without_tokens, write_copies
from bosal.shell.network.tool_settings import tables, user_files
from bosal.shell.network.traffic import Traffic
from bosal.workspace.paths import Workspace, real

_LOOK_SECONDS = 0.2
_PROXIES = (
    "http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "npm_config_proxy",
    "npm_config_https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY", "CARGO_HTTP_PROXY",
)  # fmt: skip
_DIRECT = dict.fromkeys(("no_proxy", "NO_PROXY", "npm_config_noproxy"), "localhost,127.0.0.1,::1,0.0.0.0")
_IN_USE = re.compile(r"(?i)address (already )?in use|EADDRINUSE|port \d+ is (already )?in use")
_PICK_ANOTHER = "Leave that program alone, and use another port."


class Network:
    def __init__(
        self,
        workspace: Workspace,
        environ: Mapping[str, str],
        search_path: str,
        cache: Path,
        folder: Path,
        outlet: Outlet,
        tell: Callable[[str], None],
    ) -> None:
        """Commands can read `folder`, but not `cache`, and can write to nothing in `search_path`."""
        self.folder = folder
        files = user_files(environ, workspace)
        registries = Registries(tables(files, environ), environ, workspace)
        certificates = Certificates(cache / "authority.pem", folder, environ, registries.authorities)
        self.settings = [each.path for each in files]
        """The files that name registries."""
        secret = [f for f in files if text_without_tokens(f.text) != f.text or workspace.is_credential(f.path)]
        if any(each.tool == "pip" for each in secret):  # Once pip is given a file, it skips the user's others.
            secret = [each for each in files if each in secret or each.tool == "pip"]
        self.copies, pointers = write_copies(secret, folder)
        self.hidden = [*self.copies, real(registries.netrc)]
        """The files that commands must not read."""
        self._reserved = registries.local_ports()
        self._variables = certificates.variables | pointers | _DIRECT
        self._withheld = {
            (name, environ[name]): safe for name, safe in variables_without_tokens(environ, registries.secrets).items()
        }
        # pip then ignores NO_PROXY, so it gets this only in place of a proxy of the user's.
        pips = "PIP_PROXY" in environ or any(re.search(r"(?m)^proxy\b", f.text) for f in files if f.tool == "pip")
        self._proxies = (*_PROXIES, "PIP_PROXY") if pips else _PROXIES
        self._routes = Routes(registries, certificates, search_path)
        self._proxy = Proxy(self._routes, certificates, self._identify)
        self._tasks, self._tell = outlet.tasks, tell
        self._password = os.urandom(12).hex()
        self._commands: dict[int, Traffic] = {}
        self._count = 0
        self._ports: Ports | None = None
        self._told: set[tuple[int, bool]] = set()
        self._untold: dict[tuple[int, bool], str] = {}
        self._watching: anyio.CancelScope | None = None

    def attach(self, new_socket: NewSocket | None, *, supervised: bool, offers: bool) -> Ports:
        """`new_socket` makes one on the sandbox's own network, if it has one."""
        if not self._ports or (new_socket and new_socket != self._ports.new_socket):
            self.close()
            kind = SeparatePorts if new_socket else SharedPorts if supervised else Ports
            ports = kind(Acceptor(self._tasks, self._tell), self._to_user)
            ports.new_socket = new_socket or socket.socket
            ports.reserved, ports.offers = self._reserved, offers
            ports.open(self._proxy.serve)
            self._ports = ports
        self._ports.refresh()
        return self._ports

    def begin(self, outlet: Outlet, environ: Mapping[str, str]) -> tuple[int, Traffic, dict[str, str]]:
        """Returns the command's number, its traffic, which must be ended, and its variables."""
        assert self._ports
        self._count += 1
        traffic = self._commands[self._count] = Traffic(outlet)
        for number in [number for number, each in self._commands.items() if each.is_over]:
            for note in self._commands.pop(number).take_notes():  # These came after its last result.
                traffic.note(note)
        if not self._watching:
            self._watching = anyio.CancelScope()
            self._tasks.start_soon(self._watch, self._watching)
        address = f"http://{self._count}:{self._password}@127.0.0.1:{self._ports.proxy}"
        ours = self._variables | dict.fromkeys(self._proxies, address)
        replaced = {name.upper() for name in ours}  # npm reads its variables in any case.
        kept = {name: self._withheld.get((name, each), each) for name, each in environ.items()}
        return self._count, traffic, {name: kept[name] for name in kept if name.upper() not in replaced} | ours

    def _identify(self, login: str) -> Traffic | None:
        """On the user's own loopback, others could call the proxy, so there it wants its password."""
        number, _, password = login.partition(":")
        if isinstance(self._ports, SeparatePorts) or compare_digest(password.encode(), self._password.encode()):
            return self._traffic(int(number) if number.isdecimal() else 0)
        return None

    def _traffic(self, number: int) -> Traffic:
        """A daemon works for later commands too. Where the caller is not known, the latest command is likeliest."""
        running = {number: each for number, each in self._commands.items() if not each.is_over}
        return running.get(number) or [*(running or self._commands).values()][-1]

    async def _to_user(self, number: int, port: int, connection: socket.socket) -> None:
        await self._proxy.serve_port(connection, port, self._traffic(number))

    async def _watch(self, scope: anyio.CancelScope) -> None:
        """Nothing tells of a new listener on another network, so it is looked for while anything runs."""
        with scope:
            while self._ports and (self._running() or self._ports.served):
                before = self._ports.served | self._ports.clashes
                await anyio.sleep(_LOOK_SECONDS)
                if scope.cancel_called:  # It was closed just as the sleep ended.
                    return
                self._ports.refresh()
                # Not for the servers that come and go in a test. A command that is waited for tells of the rest.
                if {each.lingers for each in self._running()} == {True} and self._ports.served <= before:
                    self._announce(self._ports)
            self._watching = None

    def _running(self) -> list[Traffic]:
        return [each for each in self._commands.values() if not each.is_over]

    def _announce(self, ports: Ports) -> None:
        now = {(port, port in ports.served) for port in ports.served | ports.clashes}
        self._untold = {key: text for key, text in self._untold.items() if key in now}
        for port, is_served in sorted(now - self._told):
            clash = f"A command listens on port {port}, but that is not to be had outside the sandbox."
            self._tell(text := f"A command is serving at http://localhost:{port}" if is_served else clash)
            advice = ", which the user can open." if is_served else f" The user would not reach it. {_PICK_ANOTHER}"
            self._untold[port, is_served] = text + advice
        self._told = now

    def activity(self, traffic: Traffic, command: str, output: str) -> Activity:
        traffic.lingers = True
        notes = traffic.take_notes()
        if ports := self._ports:
            ports.refresh()
            self._announce(ports)
            if _IN_USE.search(output):
                taken = sorted(ports.users.intersection(map(int, re.findall(r"\b\d{2,5}\b", f"{command}\n{output}"))))
                notes += [f"Port {port} is taken by a program outside the sandbox. {_PICK_ANOTHER}" for port in taken]
        activity = Activity(tuple(self._routes.reached), (*notes, *self._untold.values()))
        self._routes.reached.clear()
        self._untold.clear()
        return activity

    @property
    def served(self) -> list[int]:
        return sorted(self._ports.served) if self._ports else []

    def close(self) -> None:
        if self._watching:
            self._watching.cancel()
        if self._ports:
            self._ports.close()
        self._ports = self._watching = None
