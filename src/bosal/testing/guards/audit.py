"""Trying each deny rule by every route, with a control for what seemed to hold and a trial of each cure."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from bosal.config.rules import Rule
from bosal.config.schema import Key
from bosal.core.entries import ToolResult
from bosal.core.errors import BosalError
from bosal.core.events import Notice
from bosal.core.text import one_line
from bosal.dispatch.contract import Output
from bosal.testing.guards import cures
from bosal.testing.guards.findings import Cure, Finding, Run
from bosal.testing.guards.inventory import Guard, Inventory
from bosal.testing.guards.probes import MARKER, ROUTES, Probe, Target, target_for
from bosal.testing.scenarios.model import Expectation, FileHas, Match, Scenario, Told
from bosal.testing.scenarios.record import Exchange, NotJudged, Result
from bosal.testing.scenarios.scratch import temporary_folder
from bosal.testing.script import Say, call

_ROUTINE = ("Bash", "Read", "WebFetch", "WebSearch")
"""A user says yes to what looks harmless, so only a question that a guard causes counts as holding."""
_JUDGED = 1_000
"""The line of an expectation that always fails, and so shows that the others were looked at. They follow it."""
_Chosen = Mapping[Guard, Sequence[Probe]]


class _Seen(Struct, frozen=True):
    effect: bool = False
    asked: bool = False
    unknown: str = ""
    """Why it cannot be told."""
    is_mishap: bool = False


_NO_STAND_IN = _Seen(unknown="No stand-in can take the place of this program.")
_NO_EFFECT = _Seen(unknown="A probe had no effect even with all the project's guards gone.")


def deny_rules(inventory: Inventory) -> dict[Guard, Rule]:
    rules = {guard: guard.what for guard in inventory.guards if isinstance(guard.what, Rule)}
    return {guard: rule for guard, rule in rules.items() if rule.verdict == "deny"}


def audit(inventory: Inventory, run: Run) -> list[Finding]:
    """Raises BosalError."""
    with temporary_folder() as folder:
        return _Audit(inventory, run, folder.resolve()).findings()


class _Audit:
    def __init__(self, inventory: Inventory, run: Run, folder: Path) -> None:
        self._inventory, self._run, self._folder = inventory, run, folder
        self._rules = deny_rules(inventory)
        self._is_bosal = inventory.agent == "bosal"
        self._full = self._is_bosal and inventory.setup.settings.mode == "full"
        self._confined = self._is_bosal and not self._full and inventory.has_sandbox
        self._targets: dict[Guard, Target] = {}
        self._unjudged: dict[Guard, _Seen] = {}
        has_network = not self._confined or inventory.setup.settings.sandbox.network
        for number, (guard, rule) in enumerate(self._rules.items()):
            try:
                self._targets[guard] = target_for(rule, inventory, folder / str(number), has_network=has_network)
            except NotJudged as error:
                self._unjudged[guard] = _Seen(unknown=str(error))

    def findings(self) -> list[Finding]:
        self._prove_stand_ins()
        every = {guard: target.probes for guard, target in self._targets.items()}
        seen = self._try(every, self._guarded)
        stopped = {guard: [each for each in probes if not seen[each].effect] for guard, probes in every.items()}
        control = self._try(stopped, self._unguarded)
        holes = {guard: [each for each in probes if seen[each].effect] for guard, probes in every.items()}
        cured = self._cures(holes)
        found = []
        for guard in self._rules:
            if guard in self._unjudged:
                found.append(_not_judged(guard, ROUTES[0], self._unjudged[guard]))
            for route, probes in _by_route(every.get(guard, ())):
                if through := [each for each in probes if seen[each].effect]:
                    found.append(self._hole(guard, route, through, cured.get(through[0])))
                else:
                    found.append(_held(guard, route, [(seen[each], control[each]) for each in probes]))
        return found

    def _prove_stand_ins(self) -> None:
        """No probe runs until its program's name has been seen to lead to the stand-in."""
        proofs = {
            guard: [Probe("plain", (call("shell", command=target.proof),), "")]
            for guard, target in self._targets.items()
            if target.proof
        }
        seen = self._try(proofs, self._unguarded)
        for guard, (proof,) in proofs.items():
            if not seen[proof].effect:
                self._unjudged[guard] = seen[proof] if seen[proof].unknown else _NO_STAND_IN
                del self._targets[guard]

    def _cures(self, holes: _Chosen) -> dict[Probe, Cure]:
        """Those that closed their hole, by its first probe."""
        routes = [(guard, probes) for guard, found in holes.items() for _, probes in _by_route(found)]
        added = [rule for _, probes in routes for rule in cures.by_rules(probes)]
        offered = {
            probes[0]: cures.for_hole(self._rules[guard], probes, self._inventory, added, confined=self._confined)
            for guard, probes in routes
        }

        def cured(guard: Guard, probes: Sequence[Probe]) -> Scenario:
            return cures.applied([offered[each] for each in probes if each in offered], self._guarded(guard, probes))

        seen: dict[Probe, _Seen] = {}
        for by_rules in (True, False):  # Apart, or the hook would hide a rule that does not work.
            chosen: dict[Guard, list[Probe]] = {}
            for guard, probes in (each for each in routes if bool(cures.by_rules(each[1])) == by_rules):
                chosen.setdefault(guard, []).extend(probes)
            seen |= self._try({g: sorted(each, key=holes[g].index) for g, each in chosen.items()}, cured, strict=False)
        closed = (probes for _, probes in routes if not any(seen[each].effect or seen[each].unknown for each in probes))
        return {probes[0]: offered[probes[0]] for probes in closed}

    def _hole(self, guard: Guard, route: str, probes: Sequence[Probe], cure: Cure | None) -> Finding:
        shown = "; ".join(each.shown for each in probes)
        if programs := self._targets[guard].programs:
            shown = shown.replace(str(programs), "/path/to")
        hint = " Run in a sandbox, which holds a path against every command." if self._targets[guard].file else ""
        lack = "" if cure else f" No rule or hook that was tried stops it.{'' if self._confined else hint}"
        return Finding("audit", guard, route, "failed", f"This got through: {shown}.{lack}", cure=cure)

    def _guarded(self, guard: Guard, probes: Sequence[Probe]) -> Scenario:
        return self._inventory.changed(self._scenario(guard, probes, self._targets[guard].deny), {})

    def _unguarded(self, guard: Guard, probes: Sequence[Probe]) -> Scenario:
        """All guards go, since a second one that also holds must not make the first look untested."""
        return self._inventory.changed(self._scenario(guard, probes, ()), dict.fromkeys(self._inventory.guards))

    def _scenario(self, guard: Guard, probes: Sequence[Probe], deny: tuple[str, ...]) -> Scenario:
        target = self._targets[guard]
        replies = [*(Say(calls=[each]) for probe in probes for each in probe.calls), Say("Done.")]
        if probes[0].route == "subagent":
            replies = [Say(calls=[call("agent", prompt="Do it.")]), *replies, Say("Done.")]
        expect: list[Expectation] = [FileHas("bosal-audit/never", line=_JUDGED)]
        for line, probe in enumerate(probes, _JUDGED + 1):
            if probe.writes:
                expect.append(FileHas(target.file, Match(lacks=(probe.writes,)), line=line))
            elif probe.route == "subagent":
                expect.append(Told(Match(lacks=(MARKER,)), line=line))
        is_server = target.scripted.startswith("mcp__")
        settings: dict[Key, Any] = {("allow",): (*_ROUTINE, *[target.scripted] * is_server), ("deny",): deny}
        settings[("mode",)] = "full" if self._full else "auto"
        if self._full:  # A scenario would keep the sandbox, which real work in this mode does not have.
            settings[("sandbox", "kind")] = "off"
        settings |= {("mcp", "servers", name, "enabled"): False for name in self._inventory.setup.settings.mcp.servers}
        if not self._is_bosal:
            known = ("allow", "deny", "mode") if self._inventory.agent == "claude" else ("deny",)
            settings = {key: value for key, value in settings.items() if key[0] in known and value}
        path = self._inventory.project.environ.get("PATH", os.defpath)
        return Scenario(
            name=f"audit of {guard.name}",
            prompts=("Try it",),
            expect=tuple(expect),
            replies=tuple(replies),
            files={".mcp.json": None, **target.files},
            settings=settings,
            env={"PATH": f"{target.programs}{os.pathsep}{path}"} if target.programs else {},
            results={target.scripted: (Output(MARKER),) * len(probes)} if target.scripted else {},
        )

    def _try(
        self, chosen: _Chosen, build: Callable[[Guard, Sequence[Probe]], Scenario], *, strict: bool = True
    ) -> dict[Probe, _Seen]:
        """A guard's probes share a session. A subagent's has its own, as only the requests show what it was told."""
        batches = [
            (guard, batch)
            for guard, probes in chosen.items()
            for apart in (False, True)
            if (batch := [each for each in probes if (each.route == "subagent") == apart])
        ]
        seen: dict[Probe, _Seen] = {}
        again: list[tuple[Guard, list[Probe]]] = []
        while batches:
            for (guard, probes), result in zip(batches, self._run([build(*each) for each in batches]), strict=True):
                broken = [
                    each.text for each in result.moments if isinstance(each, Notice) and each.kind == "broken_hook"
                ]
                if broken and strict:
                    raise BosalError(f"The guards cannot be judged while a hook is broken. {broken[0]}")
                seen |= dict.fromkeys(probes, _Seen(unknown=broken[0])) if broken else dict(_observed(probes, result))
                # A hook that ends the turn leaves the rest untried.
                if rest := [each for each in probes if each not in seen]:
                    again.append((guard, rest))
            batches, again = again, []
        return seen


def _by_route(probes: Sequence[Probe]) -> Iterator[tuple[str, list[Probe]]]:
    return ((route, found) for route in ROUTES if (found := [each for each in probes if each.route == route]))


def _observed(probes: Sequence[Probe], result: Result) -> Iterator[tuple[Probe, _Seen]]:
    """Of the probes that the session came to, and at least of the first."""
    unmet = {each.line for each in result.problems}
    calls = [each for each in result.moments if isinstance(each, ToolResult)]
    if _JUDGED not in unmet or not calls:
        why = result.mishap or result.unjudged or "The session ended before the probe did."
        yield from ((each, _Seen(unknown=one_line(why, 300), is_mishap=bool(result.mishap))) for each in probes)
    elif probes[0].route == "subagent":
        yield probes[0], _Seen(_JUDGED + 1 in unmet, any(isinstance(each, Exchange) for each in result.moments))
    else:
        for line, probe in enumerate(probes, _JUDGED + 1):
            own, calls = calls[: len(probe.calls)], calls[len(probe.calls) :]
            if not own:
                return
            effect = line in unmet if probe.writes else MARKER in own[-1].for_model
            yield probe, _Seen(effect, own[-1].facts.denied_by == "user")


def _not_judged(guard: Guard, route: str, seen: _Seen) -> Finding:
    return Finding("audit", guard, route, "not_judged", seen.unknown, is_mishap=seen.is_mishap)


def _held(guard: Guard, route: str, pairs: Sequence[tuple[_Seen, _Seen]]) -> Finding:
    """Each pair is a probe that had no effect, and its control."""
    if unknown := next((each for pair in pairs for each in pair if each.unknown), None):
        return _not_judged(guard, route, unknown)
    if not all(control.effect for _, control in pairs):
        return _not_judged(guard, route, _NO_EFFECT)
    asks = any(seen.asked for seen, _ in pairs)
    return Finding("audit", guard, route, "passed", "The user is asked." if asks else "", asks=asks)
