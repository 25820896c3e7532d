"""Confining commands with what the operating system offers.

Making a `Sandbox` costs nothing: the machine is looked at, and the mechanisms are imported, at first use.
"""

import sys
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from bosal.core.errors import ToolError
from bosal.workspace.paths import Workspace, real

if TYPE_CHECKING:
    from tempfile import TemporaryDirectory

    from bosal.shell.sandbox.census import Census
    from bosal.shell.sandbox.git_setup import GitSetup
    from bosal.shell.sandbox.layout import Layout
    from bosal.shell.sandbox.mechanism import Mechanism
    from bosal.shell.sandbox.newcomers import Newcomers
    from bosal.shell.sandbox.path_rules import PathRule
    from bosal.shell.sandbox.survey import Survey


class Terms(Struct, frozen=True):
    workspace: Workspace
    environ: Mapping[str, str]
    own: tuple[Path, ...]
    """bosal's folders, which are hidden."""
    cache: Path
    kind: str = "auto"
    writable: tuple[str, ...] = ()
    network: bool = False


class Confinement(Struct, frozen=True):
    """How to run one command."""

    prefix: list[str]
    environ: dict[str, str]
    forks: bool
    """The prefix stays, as the command's parent. If it died first, the sandbox would wait on an unreaped child."""
    obstacle: Callable[[str, str, bool], str]
    """From the command, its output and whether it failed: the limit that seems to have stopped it, or ""."""
    review: Callable[[bool], list[str]]
    """From whether it ran on as a job: sets aside what it should not have made, and tells the user and the caller."""
    finish: Callable[[], None]
    """To be called once, when it has ended or failed to start."""


class HiddenFolder(ToolError):
    """A command was to start in a folder that the sandbox hides."""


class _Choice(Struct, frozen=True):
    kind: str = ""
    mechanism: "Mechanism | None" = None
    gaps: tuple[str, ...] = ()
    failures: tuple[str, ...] = ()


class Sandbox:
    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._chosen: _Choice | None = None
        self._choosing = threading.Lock()
        self._running = 0
        self._held: set[Path] = set()
        self._used: Mechanism | None = None
        self._props: TemporaryDirectory[str] | None = None

    @property
    def kind(self) -> str:
        """Which one is in force, or "" for none. Probed at first use."""
        return self._choice.kind

    @property
    def gaps(self) -> tuple[str, ...]:
        """What it cannot enforce here, a sentence each."""
        return self._choice.gaps

    @property
    def failures(self) -> tuple[str, ...]:
        """Why each one that was tried first does not work, a sentence each."""
        return self._choice.failures

    @cached_property
    def census(self) -> "Census":
        """Shared by the sandbox, and by the policy, which must know what the sandbox cannot hold."""
        from bosal.shell.sandbox.census import Census

        return Census(self._terms.workspace)

    @cached_property
    def _survey(self) -> "Survey":
        from bosal.shell.sandbox.survey import Survey

        terms = self._terms
        return Survey(terms.workspace, terms.environ, terms.own, terms.cache, terms.writable, terms.network)

    @cached_property
    def _newcomers(self) -> "Newcomers":
        from bosal.shell.sandbox.newcomers import Newcomers

        return Newcomers(self.census)

    @cached_property
    def _git(self) -> "GitSetup":
        from bosal.shell.sandbox.git_setup import GitSetup

        return GitSetup(self.census, self._own_folder)

    def _own_folder(self) -> Path:
        """For what this session's commands are shown."""
        from tempfile import TemporaryDirectory

        self._props = self._props or TemporaryDirectory("", "session-", self._terms.cache, ignore_cleanup_errors=True)
        return real(Path(self._props.name))

    @property
    def is_settled(self) -> bool:
        """Whether `kind` can be read without a probe."""
        return self._chosen is not None or self._terms.kind == "off"

    @property
    def _choice(self) -> _Choice:
        with self._choosing:  # The app probes in a thread, and a first command may come meanwhile.
            self._chosen = self._chosen or self._choose()
            return self._chosen

    def _choose(self) -> _Choice:
        if self._terms.kind == "off":
            return _Choice()
        from bosal.shell.sandbox.mechanism import Unavailable

        usual = ["seatbelt"] if sys.platform == "darwin" else ["bubblewrap", "landlock"]
        failures: list[str] = []
        for kind in usual if self._terms.kind == "auto" else [self._terms.kind]:
            try:
                layout = self._survey.layout()
                mechanism = self._mechanism(kind, layout)
                with closing(mechanism):
                    mechanism.probe(layout)
                return _Choice(kind, mechanism, tuple(mechanism.gaps(layout)), tuple(failures))
            except (Unavailable, OSError) as error:
                failures.append(f"{kind} does not work here: {error}.")
        return _Choice(failures=tuple(failures))

    def _mechanism(self, kind: str, layout: "Layout") -> "Mechanism":
        from bosal.shell.sandbox import bubblewrap, landlock, seatbelt

        if kind == "bubblewrap":
            path = self._terms.environ.get("PATH", "")
            return bubblewrap.Bubblewrap(layout, path, self._terms.cache / "props", self._own_folder)
        return landlock.Landlock(self._survey.temporary) if kind == "landlock" else seatbelt.Seatbelt()

    def confine(
        self,
        folder: Path,
        environ: Mapping[str, str],
        warn: Callable[[str], None],
        rules: "Sequence[PathRule]" = (),
        waived: "Collection[PathRule]" = (),
    ) -> Confinement | None:
        """None if there is no sandbox. If there is one and it fails, the command must not run.

        `waived` are those of the rules that do not bind this command.
        """
        if not (mechanism := self._choice.mechanism):
            return None
        from bosal.shell.sandbox import symptoms
        from bosal.shell.sandbox.mechanism import Unavailable
        from bosal.shell.sandbox.survey import SOCKET_VARIABLES, listening_ports
        from bosal.shell.sandbox.tripwire import Tripwire

        self._used = mechanism
        variables = {name: value for name, value in environ.items() if name not in SOCKET_VARIABLES}
        variables |= self._survey.caches.variables(mechanism.scratch)
        try:
            for each in self._newcomers.arrivals(self._held) if self._running else ():
                warn(each)
            findings = self._newcomers.accept(rules)
            layout = self._survey.layout(findings, waived)
            if layout.access(real(folder)) in ("hide", "deny"):
                raise HiddenFolder(f"The sandbox hides {folder}, so nothing ran.")
            binding = [rule for rule in rules if rule not in waived]
            layout, variables = self._git.prepare(layout, variables, findings, binding, mechanism)
            tripwire = Tripwire((*layout.outermost_guards(), *layout.frozen), mechanism.watched(layout))
            held = self._held = {*layout.guarded} - {*mechanism.unheld(layout)}
            prefix = mechanism.prefix(layout, str(folder))
        except (Unavailable, OSError) as error:
            raise ToolError(f"The sandbox could not be set up, so nothing ran: {error}.") from error
        self._running += 1
        mounted = self.kind == "bubblewrap"
        within = symptoms.Circumstances(layout, folder, mounted, listening_ports if mounted else set, real)

        def review(lingered: bool) -> list[str]:
            for each in (news := self._newcomers.set_aside(held, waived, lingered=lingered)):
                warn(each)
            return news

        def finish() -> None:
            self._running -= 1
            if not self._running:
                mechanism.rest()
            for news in tripwire.check():
                warn(news)

        obstacle = partial(symptoms.obstacle, within=within)
        return Confinement(prefix, variables, mechanism.forks, obstacle, review, finish)

    def accept_changes(self, paths: Collection[Path]) -> None:
        """After a change that was approved, so that a job that is running is not blamed for it."""
        if self._running:
            self._newcomers.approve([real(each) for each in paths])

    def close(self) -> None:
        if self._used:
            self._used.close()
        if self._props:
            self._props.cleanup()
            self._props = None
