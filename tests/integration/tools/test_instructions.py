import json
import re

import pytest

from bosal.core.entries import Prefix, ToolResult
from bosal.core.events import Notice
from bosal.testing.fake import FakeProvider
from bosal.testing.script import Raw, Say, call
from bosal.testing.server import serve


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
        ({"AGENTS.override.md": "override", "AGENTS.md": "agents", "CLAUDE.md": "claude"}, "override claude"),
        ({"AGENTS.override.md": "override", "AGENTS.md": "agents", "CLAUDE.md": "@AGENTS.md"}, "override"),
        ({"AGENTS.md": "agents", "CLAUDE.md": "claude"}, "agents claude"),
        ({"AGENTS.md": "same\n", "CLAUDE.md": "same\r\n", "GEMINI.md": "same", "AGENT.md": "same"}, "same"),
        ({"AGENTS.md": "agents\n@GEMINI.md", "GEMINI.md": "gemini", ".cursorrules": "See AGENTS.md."}, "agents gemini"),
        (
            {"GEMINI.md": "gemini", ".github/copilot-instructions.md": "copilot", ".clinerules": "cline"},
            "gemini copilot cline",
        ),
        ({".cursor/rules/a.mdc": "---\nglobs: *.ts\nalwaysApply: true\n---\na", ".cursor/rules/b.mdc": "b"}, "a b"),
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
async def test_each_file_is_loaded_once_with_the_nearest_last(project, files, expected):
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


async def test_a_rule_can_be_for_a_folder_with_brackets_in_its_name(project):
    project.write(".claude/rules/ui.md", "---\npaths: app/[slug]/**\n---\nUse hooks.")
    project.write("app/[slug]/page.tsx", "")

    async with project.tools() as tools:
        tools.toolbox.instructions.standing()
        (note,) = (await tools.read(path="app/[slug]/page.tsx")).notes

    assert note.endswith("Use hooks.")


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


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16"])
async def test_other_encodings_give_the_same_text(project, codec):
    project.write("AGENTS.md", "Say “café”.\r\nAlways.\r\n".encode(codec))

    assert await standing(project) == (["Say “café”.\nAlways."], [])


async def test_a_file_with_stray_bytes_is_sent_with_a_warning(project):
    project.write("AGENTS.md", "Say café.".encode("cp1252"))

    texts, [warning] = await standing(project)

    assert texts == ["Say caf\ufffd."]
    assert "Save it as UTF-8" in warning


def lines(word, number):
    return "\n".join(f"The {word} rule number {each} holds for all of the code." for each in range(number))


@pytest.mark.parametrize("settings", [{}, {"context_window": 128_000}])
async def test_long_files_are_sent_whole_where_the_window_has_room(project, fake, settings):
    texts = [
        project.write(name, lines(name, size)).read_text() for name, size in (("AGENTS.md", 700), ("CLAUDE.md", 1_200))
    ]
    fake.play(Say("Done."))

    async with project.session(**settings) as (session, events):
        await session.prompt("Go.")

    assert [text in fake.requests[0]["messages"][0]["content"] for text in texts] == [True, True]
    assert events.of(Notice) == []


async def test_in_a_small_window_the_long_files_share_the_room_and_the_short_stay_whole(project):
    project.write("../bosal-home/AGENTS.md", lines("user", 3))
    long = [project.write(name, lines(name, 1_000)) for name in ("AGENTS.md", "CLAUDE.md")]
    provider = FakeProvider(Say("Done."))

    def answer(method, *request):
        listed = json.dumps({"data": [{"id": "fake", "context_length": 16_000}]}).encode()
        return Raw([listed], headers={}) if method == "GET" else provider.answer(method, *request)

    with serve(answer) as url:
        project.use(url)
        async with project.session() as (session, events):
            end = await session.prompt("Go.")

    system = provider.requests[0]["messages"][0]["content"]
    assert (end.outcome, system.count("[Cut short.")) == ("done", 2)
    assert all(text in system for text in (lines("user", 3), lines("AGENTS.md", 100), lines("CLAUDE.md", 100)))
    assert [f"{path} is cut short" in each.text for path, each in zip(long, events.of(Notice), strict=True)] == [
        True
    ] * 2


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("AGENTS.md.txt", "lost", "its name must be AGENTS.md"),
        ("CLAUDE.local.txt", "lost", "its name must be CLAUDE.local.md"),
        ("AGENT.md", "lost", "its name must be AGENTS.md"),
        (".claude/CLAUDE.md.md", "lost", "its name must be CLAUDE.md"),
        (".claude/rules/style.md.txt", "lost", "its name must be style.md"),
        ("../bosal-home/AGENTS.md.txt", "lost", "its name must be AGENTS.md"),
        ("GEMINI.md", "lost", "CLAUDE.md is read instead"),
        (".cursor/rules/ui.mdc", "---\nglobs: *.ts\n---\nlost", "CLAUDE.md is read instead"),
    ],
)
async def test_a_file_that_is_not_read_is_named_with_the_reason(project, name, text, reason):
    project.write("CLAUDE.md", "read")
    path = project.write(name, text).resolve()

    texts, (warning,) = await standing(project)

    assert (texts, str(path) in warning, reason in warning) == (["read"], True, True)


async def test_other_programs_rules_come_when_those_would_bring_them(project):
    project.write(".cursor/rules/a.mdc", "---\ndescription:\nglobs: *.ts,*.tsx\nalwaysApply: false\n---\nCursor's.")
    project.write(".github/instructions/b.instructions.md", '---\napplyTo: "**/*.ts"\n---\nCopilot\'s.')
    project.write(".cursor/rules/c.mdc", "---\ndescription: Releases\nalwaysApply: false\n---\nTag it.")
    manual = project.write(".cursor/rules/d.mdc", "---\nglobs:\nalwaysApply: false\n---\nOn request.")
    project.write("src/a.ts", "")

    (text,), (warning,) = await standing(project)
    async with project.tools() as tools:
        tools.toolbox.instructions.standing()
        (note,) = (await tools.read(path="src/a.ts")).notes

    assert (text.endswith("Releases\n\nTag it."), str(manual) in warning) == (True, True)
    assert ("Cursor's." in note, "Copilot's." in note) == (True, True)


async def test_a_start_in_a_subfolder_gets_a_neighbours_files_on_touch_and_names_its_skills(project):
    for name in (".git", "web/a.ts", "web/AGENTS.md", "web/CLAUDE.md", "web/.claude/skills/ui/SKILL.md"):
        project.write(f"../{name}", f"of {name}")

    async with project.tools(mode="full") as tools:
        (note,) = (await tools.read(path="../web/a.ts")).notes

    assert ("of web/AGENTS.md" in note, "of web/CLAUDE.md" in note) == (True, True)
    assert any("web/.claude/skills is not loaded" in each.text for each in tools.events.of(Notice))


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
