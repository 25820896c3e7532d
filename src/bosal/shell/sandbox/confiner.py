"""Choosing a mechanism that works here, and taking each command through the steps of confinement."""

import os
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from msgspec.structs import replace

from bosal.core.errors import ToolError
from bosal.shell.network import Activity, Outlet
from bosal.shell.network.service import Network
from bosal.shell.network.traffic import Traffic
from bosal.shell.sandbox import Confinement, HiddenFolder, Terms, symptoms
from bosal.shell.sandbox.bubblewrap import Bubblewrap
from bosal.shell.sandbox.changes import GuardedFiles, NewFiles
from bosal.shell.sandbox.git import GitSetup
from bosal.shell.sandbox.mechanism import Layout, Mechanism, Unavailable
from bosal.shell.sandbox.new_repository import NewRepository
from bosal.shell.sandbox.planner import SOCKET_VARIABLES, Planner
from bosal.shell.sandbox.scanner import PathRule, Scanner
from bosal.shell.sandbox.seatbelt import Seatbelt
from bosal.workspace.paths import real


class Confiner:
    def __init__(self, terms: Terms, scanner: Scanner) -> None:
        self.kind = ""
        self.gaps: list[str] = []
        self.failures: list[str] = []
        self.network: Network | None = None
        self._terms = terms
        self._planner = Planner(terms)
        self._new_files = NewFiles(scanner)
        self._git = GitSetup(scanner.git, scanner.folders, self._session_folder)
        self._running = 0
        self._held: set[Path] = set()
        self._folder: TemporaryDirectory[str] | None = None
        self._plain: Layout | None = None
        self._mechanism = mechanism = self._choose()
        self._repositories = [
            NewRepository(each, scanner.git, mechanism.is_placeholder) for each in scanner.folders if mechanism
        ]
        self._warn: Callable[[str], None] = lambda news: None

    def _choose(self) -> Mechanism | None:
        usual = ["seatbelt"] if sys.platform == "darwin" else ["bubblewrap", "landlock"]
        for kind in usual if self._terms.kind == "auto" else [self._terms.kind]:
            try:
                layout = self._planner.layout()
                with closing(self._make(kind, layout)) as mechanism:
                    mechanism.probe(layout)
                self.kind, self.gaps = kind, mechanism.gaps(layout)
                return mechanism
            except (Unavailable, OSError) as error:
                self.failures.append(f"{kind} does not work here: {error}.")
        return None

    def _make(self, kind: str, layout: Layout) -> Mechanism:
        if kind == "landlock":
            from bosal.shell.sandbox.landlock import Landlock  # It loads ctypes.

            return Landlock(self._planner.temporary)
        if kind == "seatbelt":
            return Seatbelt()
        path = self._terms.environ.get("PATH", "")
        return Bubblewrap(layout, path, self._terms.cache / "blanks", self._session_folder)

    def _session_folder(self) -> Path:
        """For what this session's commands are shown."""
        self._folder = self._folder or TemporaryDirectory("", "session-", self._terms.cache, ignore_cleanup_errors=True)
        return real(Path(self._folder.name))

    def confine(
        self,
        folder: Path,
        environ: Mapping[str, str],
        warn: Callable[[str], None],
        rules: Sequence[PathRule],
        waived: Collection[PathRule],
        outlet: Outlet | None,
        read_only: bool,
        command: str,
    ) -> Confinement | None:
        if not (mechanism := self._mechanism):
            return None
        variables = {name: value for name, value in environ.items() if name not in SOCKET_VARIABLES}
        variables |= self._planner.caches.variables(mechanism.scratch)
        traffic, self._warn = None, warn
        try:
            self._check_repositories()
            for each in self._new_files.report(self._held) if self._running else ():
                warn(each)
            findings = self._new_files.accept(rules, command)
            opened = () if read_only else tuple(filter(None, (each.open_to(command) for each in self._repositories)))
            layout = self._planner.layout(findings, waived, opened)
            if layout.access(real(folder)) in ("hide", "deny"):
                raise HiddenFolder(f"The sandbox hides {folder}, so nothing ran.")
            binding = [rule.expression for rule in rules if rule not in waived]
            layout, variables = self._git.prepare(layout, variables, findings.repositories, binding, mechanism)
            if outlet and not layout.network:
                layout, variables, traffic = self._connect(mechanism, layout, variables, outlet, warn)
            guarded = GuardedFiles((*layout.outermost_guards(), *layout.frozen), mechanism.watched(layout))
            held = self._held = {*layout.guarded} - {*mechanism.unheld(layout)}
            layout = self._planner.read_only(layout) if read_only else layout
            prefix = mechanism.prefix(layout, str(folder))
        except (Unavailable, OSError) as error:
            if traffic:
                traffic.end()
            raise ToolError(f"The sandbox could not be set up, so nothing ran: {error}.") from error
        self._running += 1
        within = symptoms.Circumstances(layout, folder, self.kind == "bubblewrap", real)

        def review(lingered: bool) -> list[str]:
            for each in (news := self._new_files.set_aside(held, waived, lingered=lingered)):
                warn(each)
            return [*news, *self._check_repositories()]

        def finish() -> None:
            if traffic:
                traffic.end()
            self._running -= 1
            if not self._running and mechanism.rest():
                self._check_repositories(last=True)
            for news in guarded.check():
                warn(news)

        def activity(command: str, output: str) -> Activity:
            return self.network.activity(traffic, command, output) if self.network and traffic else Activity()

        obstacle = partial(symptoms.obstacle, within=within)
        return Confinement(prefix, variables, mechanism.forks, obstacle, review, finish, activity, mechanism.start)

    def _check_repositories(self, *, last: bool = False) -> list[str]:
        news = [each for repository in self._repositories for each in repository.check(last=last)]
        for each in news:
            self._warn(each)
        return news

    def _connect(
        self, mechanism: Mechanism, layout: Layout, environ: dict[str, str], outlet: Outlet, tell: Callable[[str], None]
    ) -> tuple[Layout, dict[str, str], Traffic]:
        """Leads the command to the proxy, and keeps the user's registry tokens from it."""
        if not self.network:
            terms, folder = self._terms, Path(mkdtemp(dir=self._session_folder()))
            path = layout.safe_path(terms.environ.get("PATH", ""))
            self.network = Network(terms.workspace, terms.environ, path, terms.cache, folder, outlet, tell)
        network, areas = self.network, layout.areas | {self.network.folder: "read"}
        for file in filter(os.path.isfile, (*network.settings, *network.hidden)):
            if file in network.hidden and layout.access(file.parent) not in ("hide", "deny"):
                areas.setdefault(file, "hide")
            elif layout.access(file) == "write":  # Or a command could open a host for the next run.
                areas[file] = "read"
        ports = network.attach(
            mechanism.own_network(layout), supervised=mechanism.supervises, offers=self._terms.offers_ports
        )
        number, traffic, environ = network.begin(outlet, environ)
        supervisor = f"{ports.supervisors} {number}"
        return replace(layout, areas=areas, copies=network.copies, supervisor=supervisor), environ, traffic

    def enclose(self, folder: Path, writable: Collection[Path], readable: Collection[Path]) -> list[str]:
        if not self._mechanism:
            return []
        layout = self._plain = self._plain or self._planner.layout()
        areas = dict(layout.areas)
        areas.update(dict.fromkeys(writable, "write"))
        areas.update(dict.fromkeys(filter(Path.exists, readable), "read"))
        try:
            prefix = self._mechanism.prefix(Layout(areas, network=layout.network), str(folder))
        except (Unavailable, OSError) as error:
            raise ToolError(f"The sandbox could not be set up, so nothing ran: {error}.") from error
        return [*prefix, "/bin/sh", "-c", 'exec "$@"', "sh"]  # Not every mechanism looks for a program in PATH.

    def accept_changes(self, paths: Collection[Path]) -> None:
        paths = [real(each) for each in paths]
        if self._running:
            self._new_files.approve(paths)
        for repository in self._repositories:
            if any(each.is_relative_to(repository.store) or repository.store.is_relative_to(each) for each in paths):
                repository.approve()

    def close(self) -> None:
        if self.network:
            self.network.close()
            self.network = None
        if self._mechanism:
            self._mechanism.close()
        self._check_repositories(last=True)
        if self._folder:
            self._folder.cleanup()
            self._folder = None
