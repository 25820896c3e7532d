import re

import pytest

from bosal.core.entries import Prefix, ToolResult
from bosal.core.events import Notice
from bosal.testing.script import Say, call


async def standing(project, **settings):
    """The texts that are loaded at the start, in order, and the warnings."""
    async with project.tools(**settings) as tools:
        text = tools.toolbox.instructions.standing()
    texts = [each.strip() for each in re.split(r"# Instructions from .*\n", text)[1:]]
    return texts, [notice.text for notice in tools.events.of(Notice)]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"../bosal-home/AGENTS.md": "user", "../.git": "", "../AGENTS.md": "top", "AGENTS.md": "here"},
            "user top here",
        ),
        ({"../AGENTS.md": "not in a repository", "AGENTS.md": "here", "sub/AGENTS.md": "later"}, "here"),
        ({"AGENTS.override.md": "override", "AGENTS.md": "agents", "CLAUDE.md": "claude"}, "override"),
        ({"AGENTS.md": " \n", "CLAUDE.md": "claude"}, "claude"),
        ({"agents.MD": "any-case"}, "any-case"),
        ({"AGENTS.md": "agents", "CLAUDE.md": "@AGENTS.md\n"}, "agents"),
        ({"../.git": "", "../AGENTS.md": "once", "CLAUDE.md": "@../AGENTS.md\n"}, "once"),
        ({"CLAUDE.md": "own\r\n@docs/a.md\r\n", "docs/a.md": "a\n@b.md", "docs/b.md": "b\n@../CLAUDE.md"}, "own a b"),
        ({"CLAUDE.md": "shared", ".claude/CLAUDE.md": "inner", "CLAUDE.local.md": "mine"}, "shared inner mine"),
        ({"AGENTS.md": "agents", ".claude/rules/b/b.md": "b", ".claude/rules/a.md": "---\nx: y\n---\na"}, "agents a b"),
        ({"../user/.claude/CLAUDE.md": "claude", "../user/.codex/AGENTS.md": "codex"}, "claude"),
        ({"../user/.codex/AGENTS.md": "codex", "../user/.claude/rules/a.md": "rule"}, "codex rule"),
        ({"../user/.claude/CLAUDE.md": "claude", "../bosal-home/AGENTS.md": "own"}, "own"),
        ({"AGENTS.md": "@dataclass"}, "@dataclass"),
    ],
)
async def test_one_file_a_folder_is_loaded_with_the_nearest_last(project, files, expected):
    for name, text in files.items():
        project.write(name, text)

    assert await standing(project) == (expected.split(" "), [])


@pytest.mark.parametrize(
    ("text", "imported"),
    [
        ("See @a.md.", True),
        ("- style (@./a.md), then `code`", True),
        ("**@a.md#section**", True),
        ("```\ncode\n```\nThen @a.md", True),
        ("Write `@a.md` or ``x ` @a.md``", False),
        ("````md\n```\n@a.md\n```\n````", False),
        ("~~~\n@a.md", False),
        ("<!--\n@a.md\n-->", False),
        ("Mail me@a.md or @alice about @types/node and @/lib", False),
    ],
)
async def test_an_import_counts_anywhere_in_prose(project, text, imported):
    project.write("CLAUDE.md", text)
    project.write("a.md", "imported")

    assert await standing(project) == ([text, *["imported"] * imported], [])


async def test_an_import_that_is_missing_or_too_deep_is_named(project):
    project.write("CLAUDE.md", "@1\nSee @docs/gone.md")
    for level in range(1, 7):
        project.write(str(level), f"{level}\n@{level + 1}")

    texts, (missing, deep) = await standing(project)

    assert texts == ["See @docs/gone.md", "1", "2", "3", "4\n@5"]
    assert missing.endswith("CLAUDE.md imports docs/gone.md, which is not there.")
    assert deep.endswith("4 imports 5, but imports go only 4 levels deep.")


@pytest.mark.parametrize(
    "paths",
    [
        '\n  - "src/**/*.{ts,tsx}"',
        "\n- **/*.tsx  # unquoted\n- lib/**",
        " lib/**, src/**/*.{ts,tsx}",
        " [*.tsx, 'lib/**']",
        " ./src/",
    ],
)
async def test_a_rule_with_paths_comes_once_with_the_first_file_that_it_is_for(project, paths):
    rule = project.write(".claude/rules/ui.md", f"---\npaths:{paths}\n---\nUse hooks.")
    project.write("src/ui/a.tsx", "")
    project.write("setup.py", "")

    async with project.tools() as tools:
        at_start = tools.toolbox.instructions.standing()
        notes = [(await tools.read(path=path)).notes for path in ("setup.py", "src/ui/a.tsx", "src/ui/a.tsx")]

    assert at_start == ""
    assert notes == [(), (f"# Instructions from {rule}\n\nUse hooks.",), ()]


async def test_links_among_rules_are_followed_but_not_round_in_circles(project):
    shared = project.write("../shared/team.md", "team").parent
    rules = project.write(".claude/rules/own.md", "own").parent
    project.write("README.md", "no rule")
    (rules / "shared").symlink_to(shared)
    (rules / "up").symlink_to(project.root)
    (shared / "back").symlink_to(rules)

    assert await standing(project) == (["own", "team"], [])


async def test_a_file_that_is_linked_twice_is_loaded_once(project):
    (project.home / "AGENTS.md").symlink_to(project.write("AGENTS.md", "once"))

    assert await standing(project) == (["once"], [])


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
async def test_other_encodings_give_the_same_text(project, codec):
    project.write("AGENTS.md", "Say “café”.\r\nAlways.\r\n".encode(codec))

    assert await standing(project) == (["Say “café”.\nAlways."], [])


async def test_at_the_cap_the_farthest_file_is_cut_and_the_user_warned(project):
    project.write("../bosal-home/AGENTS.md", "é" * 20_000)
    project.write("AGENTS.md", "near!")

    (far, near), (warning,) = await standing(project)

    assert (far, near) == ("é" * 16_381 + "\n[Cut short. Read the file for the rest.]", "near!")
    assert f"32 KiB, so {project.home}/AGENTS.md is cut short" in warning


@pytest.mark.parametrize("how", ["link", "import", "binary"])
async def test_a_file_that_cannot_be_used_is_left_out_with_a_warning(project, how):
    key = project.write("../user/.ssh/id", "private words")
    if how == "link":
        (project.root / "AGENTS.md").symlink_to(key)
    else:
        project.write("AGENTS.md", "@~/.ssh/id" if how == "import" else b"\0\1\2")

    texts, (warning,) = await standing(project)

    assert texts == []
    assert warning.startswith("Instructions left out:")


@pytest.mark.parametrize("touch", [call("read", path="a/b/file"), call("write", path="a/b/new", content="")])
async def test_nested_files_come_once_with_the_first_call_below_them(project, touch):
    for name, text in {"AGENTS.md": "top", "a/AGENTS.md": "outer", "a/b/CLAUDE.md": "inner", "a/b/file": ""}.items():
        project.write(name, text)
    project.write("docs/agents.md", "a page about agents")

    async with project.tools() as tools:
        page, first, again = await tools.reply(call("read", path="docs/agents.md"), touch, touch)

    root = project.root
    (note,) = first.notes + again.notes
    assert (
        note == f"# Instructions from {root}/a/AGENTS.md\n\nouter\n\n# Instructions from {root}/a/b/CLAUDE.md\n\ninner"
    )
    assert page.notes == ()


async def test_a_nested_file_comes_again_when_it_has_changed(project):
    project.write("a/AGENTS.md", "Use tabs. Never push.")
    project.write("a/file", "")

    async with project.tools() as tools:
        await tools.read(path="a/file")
        project.write("a/AGENTS.md", "Use tabs.")
        result = await tools.read(path="a/file")

    assert result.notes == (f"# Instructions from {project.root}/a/AGENTS.md\n\nUse tabs.",)


async def test_a_resumed_session_remembers_what_it_was_told_and_what_it_read(project, fake):
    project.write("AGENTS.md", "The top rule.")
    project.write("a/AGENTS.md", "The nested rule.")
    project.write("a/file", "old")
    fake.play(Say(calls=[call("read", path="a/file")]), Say("Read."))
    fake.play(Say(calls=[call("write", path="a/file", content="new")]), Say("Written."))

    for resume in (None, ""):
        async with project.session(resume=resume) as (session, _):
            await session.prompt("Go on.")

    (prefix,) = [entry for entry in session.entries if isinstance(entry, Prefix)]
    assert "The top rule." in prefix.system
    assert [len(entry.notes) for entry in session.entries if isinstance(entry, ToolResult)] == [1, 0]
    assert project.read("a/file") == b"new"
