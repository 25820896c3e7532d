"""Looking at the machine, to lay out what the next command may touch."""

import hashlib
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bosal.shell.sandbox.caches import Caches
from bosal.shell.sandbox.census import Findings
from bosal.shell.sandbox.layout import Access, Layout
from bosal.shell.sandbox.path_rules import PathRule
from bosal.workspace.guards import git_folders, guarded, with_links
from bosal.workspace.paths import Workspace, is_placeholder, real

SOCKET_VARIABLES = (
    "SSH_AUTH_SOCK", "DOCKER_HOST", "CONTAINER_HOST", "DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY",
    "XAUTHORITY", "XDG_RUNTIME_DIR", "TMUX",
)  # fmt: skip
_RUNTIME = ("/run", "/var/run", "/tmp/.X11-unix", "/tmp/.ICE-unix")
_PASSWORDS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-")
_RUNTIME_AT_HOME = (".Xauthority", ".docker/run", ".docker/desktop")
# NixOS keeps its programs and drivers under /run.
_SYSTEM_IN_RUN = ("/run/current-system", "/run/opengl-driver")
_LISTENING = "0A"
_NOTHING = Findings([], [], "", [])


class _Claim(NamedTuple):
    """A path that exists, and must be protected."""

    path: Path
    reason: str
    hides: bool = False
    movable: bool = False


class Survey:
    def __init__(
        self,
        workspace: Workspace,
        environ: Mapping[str, str],
        own: Iterable[Path],
        cache: Path,
        writable: Iterable[str],
        network: bool,
    ) -> None:
        """`own` are bosal's folders, and `cache` is where the sandbox keeps its files."""
        self._workspace, self._environ, self._network = workspace, environ, network
        self._own = {real(each) for each in own}
        self.temporary = real(workspace.root / (environ.get("TMPDIR") or "/tmp"))
        # One for each project, so that what a command leaves there never runs in another.
        self.caches = Caches(real(cache) / hashlib.sha256(os.fsencode(workspace.root)).hexdigest()[:16], environ)
        folders = [workspace.root, *workspace.add_dirs]
        folders += [store for folder in folders for store in git_folders(folder)]
        self._named = [real(workspace.root / os.path.expanduser(each)) for each in writable]
        # Fixed now, so that a command cannot widen it by changing a link.
        self._writable = [*folders, *self._named, self.temporary, self.caches.private]

    def layout(self, findings: Findings = _NOTHING, waived: Collection[PathRule] = ()) -> Layout:
        self.caches.prepare()
        areas: dict[Path, Access] = {each: "write" for each in self._writable if real(each) == each and each.exists()}
        open_to_writes = Layout(dict(areas))
        for folder in self.caches.downloads():
            if open_to_writes.access(folder) == "read":
                areas[folder] = "scratch"
        claims = list(self._claims(findings, waived))
        closed: dict[Path, Access] = {each.path: "deny" for each in claims if each.hides}
        closed |= {real(each): "hide" for each in self._hidden() if os.path.exists(each)}
        around = Layout(closed | areas)
        areas |= {
            path: access
            for path, access in closed.items()
            if path not in areas and around.access(path.parent) not in ("hide", "deny")
        }
        layout = Layout(dict(areas))
        needed = [Path(each) for each in (*self._environ.get("PATH", "").split(":"), *_SYSTEM_IN_RUN)]
        for path in (*needed, real(Path("/etc/resolv.conf"))):
            if path.is_relative_to("/run") and layout.access(path) == "hide" and os.path.exists(path):
                areas.setdefault(path, "read")
        guards = guarded(self._workspace) | self._own
        within_reach = {each for each in guards if each not in areas and layout.access(each) == "write"}
        frozen = {each.path for each in claims if not each.hides and layout.access(each.path) == "write"}
        outer = Layout(areas, tuple(within_reach), frozen=tuple(frozen)).whole()
        frozen = {each for each in frozen - within_reach if each in areas or outer.access(each.parent) == "write"}
        return Layout(
            areas,
            tuple(sorted(within_reach)),
            self._network,
            tuple(sorted(frozen)),
            {each.path: each.reason for each in claims},
            frozenset({each.path for each in claims} - {each.path for each in claims if not each.movable} - guards),
        )

    def _claims(self, findings: Findings, waived: Collection[PathRule]) -> Iterator[_Claim]:
        for path in self._workspace.unsaved:
            if os.path.exists(path) and not any(map(path.is_relative_to, self._named)):
                yield _Claim(path, "undo has no copy of it")
        for path, rule in (each for each in findings.held if each.rule not in waived):
            if not rule and is_placeholder(path):
                continue
            reason = f"the rule {rule.text} covers it" if rule else "it can make programs run later"
            is_link = os.path.islink(path)
            targets = with_links([path]) if not rule or (is_link and not rule.hides) else {real(path)}
            for each in filter(os.path.lexists, targets):
                movable = each == path and not is_link and (not rule or rule.goes_by_name)
                yield _Claim(each, reason, bool(rule and rule.hides), movable)

    def _hidden(self) -> Iterator[Path]:
        yield from (*self._workspace.secrets, *self._own, *map(Path, _RUNTIME))
        yield from (Path(each) for each in _PASSWORDS if os.access(each, os.R_OK))
        yield from (Path(os.path.expanduser("~"), name) for name in _RUNTIME_AT_HOME)
        yield Path(self._environ.get("TMUX_TMPDIR") or "/tmp", f"tmux-{os.getuid()}")
        for name in SOCKET_VARIABLES:
            address = self._environ.get(name, "").removeprefix("unix://").removeprefix("unix:path=").partition(",")[0]
            if address.startswith("/"):
                yield Path(address)
        if not self._network:  # With the network shared, the list would hold the sandbox's own sockets too.
            yield from _listening_sockets()


def _listening_sockets() -> set[Path]:
    with suppress(OSError):
        rows = [row.split(maxsplit=7) for row in os.fsdecode(Path("/proc/net/unix").read_bytes()).splitlines()]
        names = {row[7] for row in rows if len(row) == 8 and row[7].startswith("/")}
        outside_run = [Path(name) for name in names if not name.startswith(("/run/", "/dev/"))]
        return {path for path in outside_run if os.path.exists(path) and path.is_socket()}
    return set()


def listening_ports() -> set[int]:
    ports = set()
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(OSError):
            rows = [row.split() for row in Path(table).read_text().splitlines()[1:]]
            ports |= {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == _LISTENING}
    return ports
