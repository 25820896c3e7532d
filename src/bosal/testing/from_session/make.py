"""From a session to a scenario that has been seen to pass.

A scenario has less than the session had: none of the user's own config, and nothing outside the project. What that
costs cannot be told from the log. So the draft is run, mended and run again, until the very text that is written
passes. Whatever had to go is named at its top.
"""

import json
import platform
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

import yaml
from msgspec import Struct

from bosal import __version__
from bosal.config.setup import Setup
from bosal.core.encoding import read_text
from bosal.core.entries import Reply, ToolResult, TurnEnd, mark, standing
from bosal.core.events import Notice
from bosal.core.messages import Json
from bosal.core.text import one_line, printable
from bosal.permissions.opening import workspace_for
from bosal.permissions.policy import Policy
from bosal.permissions.sandboxing import sandbox_for
from bosal.testing.from_session.draft import Draft
from bosal.testing.from_session.files import SessionFiles
from bosal.testing.from_session.trial_run import TrialRun
from bosal.testing.redaction import Redactor
from bosal.testing.replay.past import Past
from bosal.testing.replay.recording import actions_of
from bosal.testing.scenarios import loading, report
from bosal.testing.scenarios.model import Scenario
from bosal.testing.scenarios.project import Project
from bosal.testing.scenarios.record import Result
from bosal.testing.scenarios.runner import TIMEOUT, run_scenario
from bosal.testing.scenarios.scratch import open_scratch
from bosal.testing.transcripts.reading import Transcript

_MOST_RUNS = 6
_WIDTH = 120


class Written(Struct, frozen=True):
    text: str
    remarks: list[str]
    failure: str
    """Why it does not pass, if it could not be made to."""


async def scenario_from(past: Past | Transcript, today: Setup, project: Project, path: Path) -> Written:
    """Raises UsageError if the session has no checkpoint."""
    maker = _Maker(past, today)
    with open_scratch(project) as scratch:
        for _ in range(_MOST_RUNS):
            text, remarks = maker.text(), maker.remarks()
            (scenario,) = loading.parse(text, path)
            trial = TrialRun(maker.draft)
            result = await run_scenario(scenario, scratch, intercept=trial.intercept)
            if result.error or not maker.mend(scenario, trial, result):
                break
    held = "A call had to be held back." if trial.held_back else ""
    return Written(text, remarks, held if result.passed else maker.redact.text(report.details(result)))


class _Maker:
    def __init__(self, past: Past | Transcript, today: Setup) -> None:
        self._past = past
        self._root = today.root
        self._starting: dict[str, str | None] = {}
        self._final: dict[str, str | None] = {}
        self._seconds = 0.0
        self._unmet: list[Json] = []
        if isinstance(past, Transcript):
            self.draft = Draft(actions_of(past.entries), sandboxed=False, guards_only=True)
            self.draft.remarks += past.remarks
            self.redact = Redactor(today.secrets, [past.project, today.root], today.environ)
        else:
            self._take_session(past, today)

    def _take_session(self, past: Past, today: Setup) -> None:
        entries = list(standing(past.entries))
        first = past.start(entries)
        later = (past.archive.checkpoint(mark(each)) for each in entries if mark(each))
        results = [each for each in entries if isinstance(each, ToolResult)]
        workspace = workspace_for(today)
        sandbox = sandbox_for(today, workspace)
        # A command that can go online could push or publish again at each trial run.
        self.draft = Draft(actions_of(entries), sandboxed=bool(sandbox.kind) and not today.settings.sandbox.network)
        self.redact = Redactor(today.secrets, [*past.roots, today.root], today.environ)
        may_read = Policy(workspace, "auto", [*today.rules, *past.flag_rules], sandbox).may_read
        files = SessionFiles(past, today, [first, *filter(None, later)], results, may_read)
        self._starting, self._final = files.starting(), files.final()
        self._seconds = sum(each.duration_ms for each in results) / 1e3
        self.draft.remarks[:0] = [f"Left out: {path} ({why})." for path, why in files.left_out.items()]

    def remarks(self) -> list[str]:
        unmet = [
            f"True of the session, but not of this scenario: {one_line(json.dumps(each), 200)}" for each in self._unmet
        ]
        return [self.redact.text(each) for each in (*self.draft.remarks, *unmet)]

    def text(self) -> str:
        models = dict.fromkeys(each.model for each in self._past.entries if isinstance(each, Reply))
        origin = (
            f"From session {self._past.id}, with {', '.join(models) or 'no model'}. Written by bosal {__version__} "
            f"on {platform.system()}, with Python {platform.python_version()}."
        )
        scenario = {
            "name": one_line(self.redact.text(self.draft.prompts[0]), 60),
            "timeout": round(3 * self._seconds) if 3 * self._seconds > TIMEOUT else None,
            "files": self._starting,
            **self.draft.script(f"{self._root}/"),
        }
        scenario = self.redact.value(scenario) | {"expect": self._expectations()}
        return as_yaml(scenario, [self.redact.text(origin), *self.remarks()])

    def _expectations(self) -> list[Json]:
        files: list[Json] = [
            {"absent": path} if text is None else {"file": {"path": path, "equals": read_text(text.encode())}}
            for path, text in self._final.items()
        ]
        # Redacted first, since the comment that names one is cut short.
        distinct = {json.dumps(each): each for each in self.redact.value([*self.draft.expectations(), *files])}
        kept = [each for each in distinct.values() if each not in self._unmet]
        return [*kept, {"outcome": self.draft.outcomes or "done"}]

    def mend(self, scenario: Scenario, trial: TrialRun, result: Result) -> bool:
        """Whether anything changed. Causes go first, since an expectation may have failed for one of them."""
        draft = self.draft
        for made, reason in trial.held_back:
            draft.leave_out(made, reason)
        if trial.held_back or trial.approvals != draft.approvals:
            draft.approvals = trial.approvals
            return True
        if draft.guards_only:  # A decision that differs is the very thing that the user must hear of.
            return False
        expected = [each.expected for each in result.problems]
        if "every reply is used" in expected and draft.leave_out_objections():
            return True
        before = self.text()
        lines = {each.line for each in result.problems}
        written = zip(self._expectations()[:-1], scenario.expect, strict=False)
        self._unmet += [each for each, read in written if read.line in lines]
        ends = [each.outcome for each in result.moments if isinstance(each, TurnEnd)]
        if len(ends) == len(draft.prompts) and set(ends) & {"failed", "limit"}:
            draft.outcomes = list(ends)
        # A denial by a hook that is broken must not become the expected result.
        blocked = any(each.broken and each.verdict == "deny" for call in result.calls for each in call.facts.guards)
        if "every hook works" in expected and not blocked:
            notices = (each.text for each in result.moments if isinstance(each, Notice) and each.kind == "broken_hook")
            draft.notices = list(dict.fromkeys(each.partition(" `")[0] for each in notices))
        return self.text() != before


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    style = "|" if "\n" in text else None
    # YAML would fold these as it does a newline, in any style but double quotes. A bare no-break space is refused.
    if re.search("[\x85\u2028\u2029]" if style else r"[^\S ]", text):
        style = '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _number(dumper: yaml.SafeDumper, number: float) -> yaml.ScalarNode:
    return dumper.represent_scalar("tag:yaml.org,2002:float", f"{number:f}" if "e" in repr(number) else repr(number))


_Dumper.add_representer(str, _text)
_Dumper.add_representer(float, _number)


def as_yaml(scenario: Json, comments: Sequence[str]) -> str:
    """Keys with nothing under them are left out."""
    lines = [line for each in comments for line in textwrap.wrap(printable(each), _WIDTH - 2, subsequent_indent="  ")]
    given = {name: value for name, value in scenario.items() if value or name == "replies"}
    body = yaml.dump(given, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 20)
    return "".join(f"# {line}\n" for line in lines) + body
