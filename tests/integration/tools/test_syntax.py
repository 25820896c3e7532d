import subprocess

import anyio
import msgspec
import pytest

from bosal.core.events import Answer
from bosal.testing.script import call
from bosal.workspace.syntax import scan
from tests.support.patches import tree
from tests.support.secrets import TOKEN, leaks, untagged
from tests.support.syntax import parse_in_process

pytest.importorskip("ast_grep_py")

RENAME = {"pattern": "old($$$A)", "rewrite": "new($$$A)"}


@pytest.fixture
def in_process(monkeypatch):
    parse_in_process(monkeypatch)


async def run(project, tool, arguments, **settings):
    async with project.tools(**settings) as tools:
        return (await tools.reply(call(tool, **arguments)))[0]


async def test_a_search_finds_code_in_every_language_and_skips_what_grep_skips(project):
    project.write("a.py", f"# old(0)\nx = 'é😀 old(0)'\nold(1,\n    old('{TOKEN}'))\n")
    project.write("web/b.tsx", "const b = <p>{old(2)}</p>;\n".encode("utf-16"))
    project.write(".gitignore", "built/")
    for skipped in ("built/c.py", "private/d.py", "e.yaml", "f.txt"):
        project.write(skipped, "old(3)\n")
    project.write("large.py", "old(4)\n" * 400_000)

    result = await run(project, "ast_search", {"pattern": "old($$$A)"}, deny=["Read(private/**)"])

    assert untagged(result.text).split("\n") == [
        "a.py:3:old(1, old('[secret]'))",
        "a.py:4:old('[secret]')",
        "web/b.tsx:1:old(2)",
        "[Skipped: large.py (over 2 MiB)]",
    ]


async def test_a_search_cannot_confirm_a_secret_and_its_output_is_bounded(project):
    project.write("a.py", f"old('{TOKEN}')\n" + "old(1)\n" * 300)

    guess = await run(project, "ast_search", {"pattern": f"old('{TOKEN}')"})
    many = await run(project, "ast_search", {"pattern": "old(1)", "language": "PY"})

    assert guess.text.startswith("No matches.")
    assert many.text.split("\n")[200:] == ["[Only the first 200 are shown. Narrow the pattern or the path.]"]


@pytest.mark.parametrize(
    ("before", "pattern", "rewrite", "after"),
    [
        ("é = '😀'; old(1, old(é))\nold()", *RENAME.values(), "é = '😀'; new(1, new(é))\nnew()"),
        ("f(a, b)\n", "f($A, $AB)", "g($AB, '\\n', $A)", "g(b, '\\n', a)\n"),
        ("if x:\r\n\tf(a)\r\ny\n", "f($A)", "g()\nh($A)", "if x:\r\n\tg()\r\n\th(a)\r\ny\n"),
        ("def f():\n    log(1)\n    x = 1\n", "log($A)", "", "def f():\n    x = 1\n"),
        (
            "def f():\n    if a:\n        b()\n\n        c()\n",
            "if $A:\n    $$$B",
            "with lock:\n    if $A:\n        $$$B",
            "def f():\n    with lock:\n        if a:\n            b()\n\n            c()\n",
        ),
        ("old(\n    1,\n    2,  # two\n)\n", *RENAME.values(), "new(\n    1,\n    2,  # two\n)\n"),
        (f"old('{TOKEN}')\n", *RENAME.values(), f"new('{TOKEN}')\n"),
        (b"# caf\xe9\nold(1)\n", *RENAME.values(), b"# caf\xe9\nnew(1)\n"),
    ],
    ids=["nested", "names", "endings", "removal", "block", "arguments", "secret", "cp1252"],
)
@pytest.mark.usefixtures("in_process")
async def test_a_rewrite_changes_the_matches_and_nothing_else(project, before, pattern, rewrite, after):
    before, after = (each.encode() if isinstance(each, str) else each for each in (before, after))
    project.write("a.py", before).chmod(0o750)

    result = await run(project, "ast_rewrite", {"pattern": pattern, "rewrite": rewrite})

    assert tree(project) == {"a.py": (0o100750, after)}
    assert not leaks(TOKEN, result.diff)


@pytest.mark.parametrize(
    ("name", "before", "pattern", "rewrite", "after"),
    [
        ("a.py", "if a:\n  b\nelse:\n  c\n", "if $A:\n  $$$B", "if $A.x:\n  $$$B", "if a.x:\n  b\nelse:\n  c\n"),
        ("a.py", "async def f(): pass\n", "def f(): $$$B", "def g(): $$$B", "async def g(): pass\n"),
        ("a.py", "if a:  # why\n  b\n", "if $A:\n  $$$B", "while $A:\n  $$$B", "while a:  # why\n  b\n"),
        (
            "a.py",
            "try:\n  a\nexcept E:\n  b\nfinally:\n  c\n",
            "try:\n  $$$A\nexcept E:\n  $$$B",
            "try:\n  $$$A\nexcept F:\n  $$$B",
            "try:\n  a\nexcept F:\n  b\nfinally:\n  c\n",
        ),
        ("a.py", "2 + 1\n", "$A + 1", "inc($A)", "inc(2)\n"),
        ("a.js", "if (a) { b } else { c }", "if ($A) { $$$B }", "if (!$A) { $$$B }", "if (!a) { b } else { c }"),
        ("a.js", "let a = 1; let b = 2", "let $A = $B", "const $A = $B;", "const a = 1; const b = 2;"),
        ("a.rs", "fn m() { x.unwrap(); }", "$A.unwrap()", "$A?", "fn m() { x?; }"),
        ("a.c", "int m() { x = old(1); }", "old($A)", "new_($A)", "int m() { x = new_(1); }"),
        ("a.go", "package m\nvar a = x.Old(1)\n", "x.Old($A)", "New($A)", "package m\nvar a = New(1)\n"),
    ],
    ids=["else", "async", "comment", "finally", "like-tokens", "braces", "semicolon", "rust", "c-call", "go-call"],
)
@pytest.mark.usefixtures("in_process")
async def test_a_rewrite_replaces_just_what_its_pattern_spells_out(project, name, before, pattern, rewrite, after):
    project.write(name, before)

    await run(project, "ast_rewrite", {"pattern": pattern, "rewrite": rewrite})

    assert project.read(name).decode() == after


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"language": "cobol"}, "There is no language 'cobol'. Use one of bash"),
        ({"language": "go"}, "has no go code"),
        ({"path": "nowhere"}, "does not exist"),
        ({"pattern": "absent($$$A)\nb"}, "Multiple AST nodes"),
        ({"pattern": "absent($$$A)"}, "No file would change"),
        ({"rewrite": "new($B)"}, "has $B, which the pattern does not capture"),
        ({"rewrite": "new($$$A"}, "syntax error in 2 files"),
        ({"rewrite": "new($$$A, 1)"}, "syntax error in 1 file, such as sub/b.py"),
        ({"language": None}, "matches in javascript and python"),
        ({}, "Edit(sub/**)"),
        ({"files": ["a.py"]}, "Edit(sub/**)"),
    ],
)
@pytest.mark.usefixtures("in_process")
async def test_a_rewrite_that_cannot_be_made_everywhere_is_made_nowhere(project, arguments, problem):
    for name, text in {"a.py": "old(1)\n", "sub/b.py": "old()\n", "c.js": "old(1)\n"}.items():
        project.write(name, text)
    before = tree(project)

    arguments = RENAME | {"language": "python"} | arguments
    result = await run(project, "ast_rewrite", arguments, deny=["Edit(sub/**)"])

    assert problem in result.text
    assert "backtrace" not in result.text
    assert tree(project) == before


async def test_a_mark_and_a_stray_byte_shift_no_position(project):
    start = "\ufeff# 你好世界 ".encode() + b"\xff\n"
    project.write("a.py", start + b"old(1)\n")

    await run(project, "ast_rewrite", RENAME)

    assert project.read("a.py") == start + b"new(1)\n"


@pytest.mark.usefixtures("in_process")
async def test_a_rewrite_that_would_lose_a_comment_is_refused(project):
    project.write("a.py", "old(1, 2)\nold(1,  # the reason\n    2)\n")

    result = await run(project, "ast_rewrite", {"pattern": "old($A, $B)", "rewrite": "new($B, $A)"})

    assert "a.py:2 has more than the pattern captures, which would be lost: the reason" in result.text


@pytest.mark.usefixtures("in_process")
async def test_a_rewrite_is_previewed_and_leaves_a_file_that_came_after_the_question(project):
    project.write("a.py", "old(1)\n")
    project.write("b.py", "old(2)\n")
    asked = []

    async def approver(question):
        asked.append((question.subject, question.diff))
        project.write("late.py", "old(3)\n")
        return Answer(True)

    result = await run(project, "ast_rewrite", RENAME, mode="ask", approver=approver)

    assert result.text == "Changed a.py (+1 -1).\nChanged b.py (+1 -1)."
    assert asked == [("a.py, b.py", result.diff)]
    assert project.read("late.py") == b"old(3)\n"


async def test_an_interrupt_ends_a_parser_that_is_busy(project, monkeypatch, tmp_path):
    project.write("a.py", "old(1)\n")
    (busy := tmp_path / "busy.py").write_text("import signal; signal.pause()")
    scope, started, start = anyio.CancelScope(), [], subprocess.Popen

    def interrupted(*args, **options):
        started.append(start(*args, **options))
        anyio.from_thread.run_sync(scope.cancel)
        return started[0]

    async with project.tools() as tools:
        monkeypatch.setattr(scan, "_WORKER", busy)
        monkeypatch.setattr(subprocess, "Popen", interrupted)
        with scope:
            await tools.ast_rewrite(**RENAME)

    assert (tools.events[-1].status, started[0].returncode) == ("interrupted", -9)


async def test_the_tools_are_small_and_are_left_out_without_their_extra(project, monkeypatch):
    async def specs():
        async with project.tools() as tools:
            return [each.spec() for each in tools.toolbox.dispatcher.registry.all() if each.name.startswith("ast_")]

    present = await specs()
    monkeypatch.setattr("bosal.tools.builtin.find_spec", lambda name: None)

    assert len(present) == 2
    assert len(msgspec.json.encode(present)) <= 750
    assert await specs() == []


@pytest.mark.usefixtures("in_process")
async def test_a_tracked_file_in_an_ignored_folder_is_rewritten(project):
    project.write(".gitignore", "build/\n")
    for name in ("kept", "made"):
        project.write(f"build/{name}.py", "old(1)\n")
    for command in (["init", "-q"], ["add", "-f", "build/kept.py"]):
        await anyio.run_process(["git", *command], cwd=project.root, env=project.environ)

    await run(project, "ast_rewrite", RENAME)

    assert (project.read("build/kept.py"), project.read("build/made.py")) == (b"new(1)\n", b"old(1)\n")
