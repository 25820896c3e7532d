import os
import shlex
import stat
import sys
from pathlib import Path

import anyio
import pytest

from bosal.core.events import Notice
from bosal.testing.script import call
from tests.support.project import PATIENCE
from tests.support.secrets import TOKEN, leaks

RUFF = Path(sys.executable).with_name("ruff")
UPPER = "tr a-z A-Z # {name}"
TODOS = "grep -Hn TODO {file}"


@pytest.fixture
def ruff(project):
    """The real one, as the project's own copy."""
    project.write("pyproject.toml", '[tool.ruff]\nfix = true\nexclude = ["made"]\n[tool.ruff.lint]\nselect = ["F"]\n')
    (project.root / ".venv/bin").mkdir(parents=True)
    (project.root / ".venv/bin/ruff").symlink_to(RUFF)


def configure(project, role, command, glob="*.txt", more=""):
    project.configure(f"[effects]\n{more}\n[effects.{role}]\n'{glob}' = '''{command}'''\n")


def notices(tools):
    return [notice.text for notice in tools.events.of(Notice)]


def effects_verdict(tools, result):
    return tools.events.stages(result.call_id)["effects"]


@pytest.mark.parametrize("confined", [False, True], ids=["full-mode", "sandbox"])
async def test_ruff_formats_an_edit_and_reports_only_what_it_brought(project, ruff, confined):
    project.write("a.py", "import os\n\nx = 1\n")
    project.environ["BOSAL_SANDBOX"] = "auto" if confined else "off"

    async with project.tools(mode="auto" if confined else "full") as tools:
        if confined and not tools.toolbox.sandbox.kind:
            pytest.skip("This machine offers no sandbox.")
        result = await tools.edit(path="a.py", old_string="import os", new_string="import re\nimport  os")

    assert project.read("a.py") == b"import re\nimport os\n\nx = 1\n"
    assert result.diff == "@@ -1,3 +1,4 @@\n+import re\n import os\n \n x = 1\n"
    formatted, found = result.notes
    assert "-import  os\n+import os" in formatted
    assert found == "ruff has 1 new finding:\na.py:1: F401 [*] `re` imported but unused"
    assert effects_verdict(tools, result) == "noted"


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [("a.py", "y  =  0\nx = 1\n", "y  =  0\nx=2\n"), ("made/a.py", "x = 1\n", "x=2\n")],
    ids=["was-not-clean", "excluded"],
)
async def test_a_file_that_the_project_does_not_keep_formatted_is_left_as_edited(project, ruff, name, before, after):
    project.write(name, before)

    async with project.tools(mode="full") as tools:
        result = await tools.edit(path=name, old_string="x = 1", new_string="x=2")

    assert (project.read(name).decode(), effects_verdict(tools, result), notices(tools)) == (after, "ok", [])


async def test_a_detected_tool_cannot_write_outside_the_sandbox(project):
    (temporary := project.root.parent / "tmp").mkdir()
    project.environ |= {"BOSAL_SANDBOX": "auto", "TMPDIR": str(temporary)}
    project.write("go.mod", "")
    project.write(".venv/bin/gofmt", '#!/bin/sh\ntouch inside "$HOME/outside"\ncat\n').chmod(0o755)

    async with project.tools() as tools:
        if not tools.toolbox.sandbox.kind:
            pytest.skip("This machine offers no sandbox.")
        await tools.write(path="a.go", content="package a\n")

    assert ((project.root / "inside").exists(), (project.user / "outside").exists()) == (True, False)


async def test_a_syntax_error_is_the_models_to_hear_of_and_no_fault_of_the_tool(project, ruff):
    async with project.tools(mode="full") as tools:
        result = await tools.write(path="a.py", content="def (:\n")

    assert (result.status, project.read("a.py"), notices(tools)) == ("ok", b"def (:\n", [])
    assert result.notes[0].startswith("ruff cannot format the file as it is now")


async def test_with_no_sandbox_a_detected_tool_does_not_run_and_the_user_is_told_once(project, ruff):
    async with project.tools() as tools:
        results = [await tools.write(path=name, content="x=1\n") for name in ("a.py", "b.py")]

    assert [effects_verdict(tools, result) for result in results] == ["ok", "ok"]
    assert project.read("a.py") == b"x=1\n"
    assert [text[:41] for text in notices(tools)] == ["This project uses ruff, but with no sandb"]


async def test_a_formatter_can_be_for_a_folder_with_brackets_in_its_name(project):
    project.configure("[effects.format]\n'app/[slug]/*' = 'tr -s + # {name}'")

    async with project.tools(mode="full") as tools:
        await tools.write(path="app/[slug]/a", content="one ++ two\n")

    assert project.read("app/[slug]/a") == b"one + two\n"


@pytest.mark.parametrize("switch", ["no-config", "detect = false", "format = {'*.py' = ''}"])
async def test_nothing_runs_unless_the_project_asks_for_it(project, ruff, switch):
    if switch == "no-config":
        project.write("pyproject.toml", '[project]\ndependencies = ["ruff"]\n')
    else:
        project.configure(f"[effects]\n{switch}")

    async with project.tools(mode="full") as tools:
        result = await tools.write(path="a.py", content="x=1\n")

    assert (project.read("a.py"), effects_verdict(tools, result), notices(tools)) == (b"x=1\n", "ok", [])


@pytest.mark.parametrize("command", [UPPER, 'text=$(tr a-z A-Z <{file}); echo "$text" >{file}'], ids=["pipe", "copy"])
@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "cp1252"])
async def test_formatting_keeps_line_endings_encoding_and_mode(project, command, codec):
    configure(project, "format", f"exec < <(tr -d '\\r'); {command}")
    file = project.write("a.txt", "CAFÉ\r\nOLD\r\n".encode(codec))
    file.chmod(0o751)

    async with project.tools() as tools:
        await tools.edit(path="a.txt", old_string="OLD", new_string="new\nlines")

    assert file.read_bytes() == "CAFÉ\r\nNEW\r\nLINES\r\n".encode(codec)
    assert (stat.S_IMODE(file.stat().st_mode), os.listdir(project.root)) == (0o751, ["a.txt"])


async def test_a_formatted_file_is_not_stale(project):
    configure(project, "format", UPPER)

    async with project.tools() as tools:
        results = [await tools.write(path="a.txt", content=content) for content in ("one\n", "two\n")]

    assert ([result.status for result in results], project.read("a.txt")) == (["ok", "ok"], b"TWO\n")


async def test_formatting_does_not_make_an_unread_file_known(project):
    configure(project, "format", UPPER)
    project.write("a.txt", "ONE\n")

    async with project.tools() as tools:
        await tools.edit(path="a.txt", old_string="ONE", new_string="two")
        result = await tools.write(path="a.txt", content="")

    assert (result.status, project.read("a.txt")) == ("failed", b"TWO\n")


async def test_a_change_made_while_the_formatter_runs_is_kept(project):
    configure(project, "format", f"echo theirs > a.txt; {UPPER}")

    async with project.tools() as tools:
        await tools.write(path="a.txt", content="mine\n")

    assert project.read("a.txt") == b"theirs\n"


async def test_the_formatter_sees_a_secret_and_the_model_does_not(project):
    configure(project, "format", "tr -s ' ' # {name}")

    async with project.tools() as tools:
        result = await tools.write(path="a.txt", content=f"key  =  {TOKEN}\n")

    assert (project.read("a.txt").decode(), leaks(TOKEN, repr((result.diff, result.notes)))) == (f"key = {TOKEN}\n", [])


@pytest.mark.parametrize("name", ["--version.txt", "a b'c\".txt", "$(touch ran);`touch ran`.txt", "*{name}.txt"])
@pytest.mark.parametrize("command", ["grep -Hn TODO", 'grep -Hn TODO "{file}"', "grep -Hn TODO {name}"])
async def test_a_file_name_reaches_the_command_as_text(project, name, command):
    configure(project, "lint", command)

    async with project.tools() as tools:
        result = await tools.write(path=name, content="TODO\n")

    assert (result.notes[0].splitlines()[1:], os.listdir(project.root)) == ([f"{name}:1: TODO"], [name])


async def test_findings_are_bounded(project):
    configure(project, "lint", TODOS)

    async with project.tools() as tools:
        result = await tools.write(path="a.txt", content=f"TODO {'x' * 5000}\n" * 50)

    rows = result.notes[0].splitlines()
    assert (len(rows), rows[-1], max(map(len, rows))) == (22, "… and 30 more.", 310)


async def test_output_in_an_unknown_form_is_compared_row_by_row(project):
    configure(project, "lint", "echo In {file}; ! grep TODO {file}")
    project.write("a.txt", "TODO old\nfine\n")

    async with project.tools() as tools:
        result = await tools.edit(path="a.txt", old_string="fine", new_string="TODO new")

    assert result.notes[0].splitlines()[1:] == ["a.txt: TODO new"]


@pytest.mark.parametrize(
    ("role", "command", "told"),
    [
        ("format", "no-such-formatter", "is not installed"),
        ("format", "echo half >{file}; echo bad config >&2; exit 2", "failed: bad config"),
        ("format", "echo 1 file left unchanged # {name}", "something other than the formatted file"),
        ("format", "true {name}", "something other than the formatted file"),
        ("format", "ln -sf /dev/null {file}", "could not be run"),
        ("lint", "echo bad config >&2; exit 2 # {file}", "failed: bad config"),
        ("lint", "if ( {file}", "failed: bash"),
        ("format", "echo half >{file}; read <../pipe", "took over 0.1 s"),
    ],
)
async def test_a_broken_tool_spoils_no_write_and_is_shown_once(project, role, command, told):
    os.mkfifo(project.root.parent / "pipe")
    configure(project, role, command, more="timeout = 0.1" if "pipe" in command else "")

    async with project.tools() as tools:
        results = [await tools.write(path=name, content="text\n") for name in ("a.txt", "b.txt")]

    assert [(result.status, effects_verdict(tools, result)) for result in results] == [("ok", "ok")] * 2
    assert {path.name: path.read_text() for path in project.root.iterdir()} == {"a.txt": "text\n", "b.txt": "text\n"}
    assert [told in text for text in notices(tools)] == [True]


async def test_an_interrupt_stops_the_tool_and_keeps_the_write(project):
    os.mkfifo(pipe := project.root.parent / "pipe")
    configure(project, "format", f"echo $$ >{shlex.quote(str(pipe))}; read <{shlex.quote(str(pipe))} # {{file}}")

    async with project.tools() as tools:
        async with anyio.create_task_group() as group:
            group.start_soon(tools.reply, call("write", path="a.txt", content="text\n"))
            with anyio.fail_after(PATIENCE):
                pid = int(await anyio.to_thread.run_sync(pipe.read_text, abandon_on_cancel=True))
            group.cancel_scope.cancel()

        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)
    assert (tools.events.stages("call_1")["log"], os.listdir(project.root)) == ("ok", ["a.txt"])
