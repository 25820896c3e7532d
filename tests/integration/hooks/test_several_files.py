import pytest

from bosal.dispatch.contract import Output, SchemaTool, Writes
from bosal.testing.script import call
from tests.support.hooks import RECORD, heard, hook, install, replies
from tests.support.patches import add, delete, patch, tree, update
from tests.support.syntax import parse_in_process

BOTH = [patch(update("a.py", "old(1)", "new(1)"), update("b.py", "old(1)", "new(1)"))]
BOTH += [call("ast_rewrite", pattern="old($A)", rewrite="new($A)")]
each_tool = pytest.mark.parametrize("change", BOTH, ids=lambda each: each.name)


@pytest.fixture(autouse=True)
def two_files(project):
    project.write("a.py", "old(1)\n")
    project.write("b.py", "old(1)\n")


async def run(project, change, **settings):
    with pytest.MonkeyPatch.context() as monkeypatch:
        if change.name.startswith("ast_"):
            parse_in_process(monkeypatch)
        async with project.tools(**settings) as tools:
            return (await tools.reply(change))[0]


@each_tool
@pytest.mark.parametrize("matcher", ["Edit|Write", "*"])
async def test_each_file_is_an_edit_before_and_after(project, change, matcher):
    install(project, PreToolUse=hook(RECORD, matcher), PostToolUse=hook(RECORD, matcher))

    await run(project, change)

    edit = {"old_string": "old(1)\n", "new_string": "new(1)\n", "replace_all": False}
    assert [(each["hook_event_name"], each["tool_name"], each["tool_input"]) for each in heard(project)] == [
        (event, "Edit", {"file_path": str(project.root / name), **edit})
        for event in ("PreToolUse", "PostToolUse")
        for name in ("a.py", "b.py")
    ]
    assert heard(project)[-1]["tool_response"]["structuredPatch"][0]["lines"] == ["-old(1)", "+new(1)"]


async def test_a_tool_that_saves_for_itself_meets_a_guard_on_edits(project):
    class Empty(SchemaTool):
        name, description, schema = "empty", "Empty a.py.", {}

        def access(self, args):
            return Writes(project.root / "a.py")

        async def run(self, args, progress):
            project.write("a.py", "")
            return Output("Emptied.")

    install(project, PreToolUse=hook(f"{RECORD}; exit 2", "Edit|Write"))

    result = await run(project, call("empty"), extra_tools=[Empty()])

    assert (result.status, (project.root / "a.py").read_text()) == ("denied", "old(1)\n")
    assert [each["tool_input"]["file_path"] for each in heard(project)] == [str(project.root / "a.py")]


async def test_a_new_file_is_a_write_and_a_move_shows_both_of_its_paths(project):
    install(project, PreToolUse=hook(RECORD, "Edit|Write"))

    change = patch(add("c"), delete("a.py"), update("b.py", "old(1)", "new", to="d"))
    async with project.tools() as tools:
        await tools.reply(call("read", path="a.py"), change)

    inputs = [(each["tool_name"], each["tool_input"]) for each in heard(project)]
    assert [
        (tool, given["file_path"].rpartition("/")[2], given.get("content"), given.get("deleted"))
        for tool, given in inputs
    ] == [
        ("Write", "c", "new\n", None),
        ("Edit", "a.py", None, True),
        ("Edit", "b.py", None, True),
        ("Write", "d", "new\n", None),
    ]


@each_tool
@pytest.mark.parametrize(
    "guard",
    [
        hook("if grep -q 'b\\.py'; then echo Not b. >&2; exit 2; fi", "Edit|Write"),
        hook("exit 2", **{"if": "Edit(b.py)"}),
        hook("exit 2", "apply_patch|ast_rewrite", **{"if": "Edit(b.py)"}),
        hook(replies("PreToolUse", updatedInput={"file_path": "c", "old_string": "a", "new_string": "b"}), "Edit"),
    ],
    ids=["script", "if", "own-name", "updated-input"],
)
async def test_a_guard_on_one_file_stops_the_whole_call(project, change, guard):
    install(project, PreToolUse=guard)
    before = tree(project)

    result = await run(project, change, mode="full")

    assert result.status == "denied"
    assert tree(project) == before


@pytest.mark.parametrize(("rule", "status"), [("Edit(a.py)", "denied"), ("Edit(*.py)", "ok")])
@pytest.mark.parametrize(
    ("event", "yes"),
    [("PreToolUse", {"permissionDecision": "allow"}), ("PermissionRequest", {"decision": {"behavior": "allow"}})],
)
async def test_a_hook_spares_the_question_only_by_allowing_every_file(project, rule, status, event, yes):
    install(project, **{event: hook(replies(event, **yes), "Edit", **{"if": rule})})

    assert (await run(project, BOTH[0], mode="ask")).status == status


@pytest.mark.parametrize("matcher", ["Grep", "ast_search"])
async def test_a_structural_search_meets_the_hooks_for_grep(project, matcher):
    install(project, PostToolUse=hook(RECORD, matcher))

    await run(project, call("ast_search", pattern="old($A)", path="a.py"))

    (event,) = heard(project)
    assert event["tool_input"]["path"] == event["tool_response"]["filenames"][0] == str(project.root / "a.py")


async def test_a_patch_that_misses_tells_nothing_of_a_file_that_may_not_be_read(project):
    install(project, PreToolUse=hook(RECORD, "Edit"))

    result = await run(project, patch(update("a.py", "old(2)")), deny=["Read(a.py)"])

    assert (result.status, "old(1)" in result.text) == ("denied", False)
