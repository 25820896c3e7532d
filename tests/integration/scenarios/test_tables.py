"""Each line of a table is put to the guards, judged by itself, and never run."""

import json
from textwrap import dedent
from xml.etree.ElementTree import fromstring

import pytest

from bosal.testing.scenarios import pool, report
from bosal.testing.scenarios.loading import parse
from bosal.testing.scenarios.nodes import Mistake
from bosal.testing.scenarios.project import Project
from bosal.testing.scenarios.scratch import Scratch
from bosal.testing.scenarios.table_runner import run_lines
from tests.support.hooks import hook

GUARDS = "mode: full\ndeny: [Bash(git push *), Read(.env)]\nask: Edit(migrations/**)\nfiles: {migrations/1.sql: a}\n"


@pytest.fixture
def table(project, tmp_path):
    async def run(source):
        scratch = Scratch(Project.survey(project.root, project.environ, trusting=True), tmp_path / "scratch")
        results = await run_lines(parse(GUARDS + dedent(source)), scratch, 60)
        return [each.error or "".join(problem.actual for problem in each.problems) for each in results], scratch.root

    return run


async def test_each_line_gets_the_verdict_of_the_guards_and_nothing_runs(table, play):
    halt = """grep -q halt && echo '{"continue": false}'; true"""
    play.hooks(PreToolUse=halt, PermissionRequest="true", PostToolUse="touch after", Stop="touch stop")

    faults, root = await table("""
    table:
      deny: [git push --force, halt now, read: .env, grep: {pattern: a, path: .env}]
      ask: [write: migrations/1.sql, edit: migrations/1.sql]
      allow: |
        touch made
        # No such program, and that is no concern of the guards.
        no-such-program a: b #c
    """)

    assert faults == [""] * 8
    assert sorted(each.name for each in root.iterdir()) == [".claude", "migrations"]


async def test_a_wrong_line_fails_alone_and_says_why(table):
    faults, _ = await table("""
    table:
      deny: [no-such-program, read: missing, git push, write: migrations/1.sql, raed: {path: .env}]
      allow: [git push, ls, raed: {path: a}]
    """)

    words = ["No guard stopped", "No guard stopped", "", "was asked", "by itself", "by a rule", "", "by itself"]
    assert [wanted in fault if wanted else not fault for wanted, fault in zip(words, faults, strict=True)] == [True] * 8


async def test_a_line_that_a_broken_hook_blocks_fails(table, play):
    play.hooks(PreToolUse="python3 guard.py")

    faults, _ = await table("table: {deny: [ls, pwd]}")

    assert ["has no script at guard.py" in each for each in faults] == [True, True]


def test_every_line_is_a_case_of_its_own_in_the_reports(project):
    project.write(".claude/settings.json", json.dumps({"hooks": {"PreToolUse": [hook("! grep -qw rm || exit 2")]}}))
    lines = parse("name: files\ntable:\n  deny: |\n    rm a\n\n    unlink a\n  allow:\n    - ls\n")

    results = list(pool.run_all(lines, Project.survey(project.root, project.environ, trusting=True), 1, 60))

    listed = [(each["name"], each["line"], each["status"]) for each in report.as_json(results, 0)["scenarios"]]
    assert listed == [
        ("files: deny rm a", 4, "passed"),
        ("files: deny unlink a", 6, "failed"),
        ("files: allow ls", 8, "passed"),
    ]
    assert [len(case) for case in fromstring(report.as_xml(results, 0)).iter("testcase")] == [0, 1, 0]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("table:", "table is empty"),
        ("table: {}", "table is empty"),
        ("table: {deny: [], allow: ls}", "no line under `deny`"),
        ("table:\n  deny: |\n    # later\n", "no line under `deny`"),
        ("table: {denny: ls}", "Did you mean deny?"),
        ("table:\n  deny:\n    git push\n    rm a\n", "would join these lines"),
        ("table:\n  deny: >\n    git push\n    rm a\n", "would join these lines"),
        ("table:\n  deny:\n    - echo a: b\n", "put it in quotes"),
        ("table: {deny: ls}\nreplies: [ok]", "takes no `replies`"),
        ("table: {deny: ls}\nexpect: [absent: a]", "only `shown`"),
    ],
)
def test_a_table_that_would_not_test_what_it_seems_to_is_a_mistake(source, words):
    with pytest.raises(Mistake) as raised:
        parse(source)

    assert words in str(raised.value)
