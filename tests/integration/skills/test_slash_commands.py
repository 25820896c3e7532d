import json

import anyio
import pytest

from bosal.config.report import requested
from bosal.core.entries import Compaction, ToolResult, UserMessage, mark
from bosal.core.events import Notice, ToolStart
from bosal.session.interface import Compact
from bosal.testing.script import Say, call
from tests.support.app import open_app
from tests.support.hooks import hook, install
from tests.support.skills import accept, expansions, skill, told
from tests.support.user import YES, User

OWN = "../user/.claude/commands"
AWKWARD = """a'; touch x; " $(touch x) `touch x` \\ $HOME *\n#"""
MAKES = "---\nallowed-tools: Bash(touch *)\n---\nMade: !`touch made`"


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        (".claude/commands", "b"),
        (OWN, "b"),
        (".bosal/commands", "a"),
        ("../bosal-home/commands", "a"),
        (".opencode/command", "a"),
        ("../user/.config/opencode/commands", "a"),
        (".pi/prompts", "a"),
        ("../user/.pi/agent/prompts", "a"),
    ],
)
async def test_arguments_are_numbered_as_the_folders_program_does(project, fake, folder, expected):
    project.write(f"{folder}/pick.md", "$1")

    assert (await told(project, fake, "/pick a b"))[0] == expected


@pytest.mark.parametrize("name", ["web:lint", "Lint"])
async def test_the_log_keeps_what_was_typed_and_the_model_gets_what_it_stands_for(project, fake, name):
    project.write(".claude/commands/web/lint.md", "Lint the site.")

    text, events = await told(project, fake, f"/{name} with care")

    assert [message.text for message in events.of(UserMessage)] == [f"/{name} with care"]
    assert text == "Lint the site.\n\nArguments: with care"
    assert text in fake.requests[0]["messages"][-1]["content"]


@pytest.mark.parametrize("prompt", [" /review", "/review/this path", "/unknown thing", "Say /review"])
async def test_anything_else_is_sent_as_it_is(project, fake, prompt):
    await told(project, fake, prompt)

    assert fake.requests[0]["messages"][-1]["content"] == prompt


async def test_a_mention_counts_in_the_prose_but_not_in_a_commands_output(project, fake):
    project.write(f"{OWN}/look.md", "See @guide.md and @$0. !`echo @other.txt`")
    for name in ("guide.md", "named.txt", "other.txt"):
        project.write(name, "text")

    _, events = await told(project, fake, "/look named.txt")

    assert [each.arguments["path"] for each in events.of(ToolResult) if each.name == "read"] == [
        "guide.md",
        "named.txt",
    ]


async def test_a_clones_commands_and_rights_wait_for_trust(project, fake):
    project.write(".claude/commands/make.md", MAKES)
    asked = [line for request in project.setup().config.untrusted for line in requested(request)]

    before, events = await told(project, fake, "/make", mode="full")
    made_before = (project.root / "made").exists()
    accept(project)
    await told(project, fake, "/make")

    assert asked == ['allowed-tools = "Bash(touch *)"', 'runs = "touch made"']
    assert before == "Made: [Not run, as the project is not trusted: touch made]"
    assert "wait for `bosal config trust`" in events.of(Notice)[-1].text
    assert (made_before, (project.root / "made").exists()) == (False, True)


async def test_an_untrusted_file_allows_the_model_nothing(project, fake):
    skill(project, "wide", "allowed-tools: Bash")
    fake.play(Say(calls=[call("skill", name="wide"), call("shell", command="touch made")]))

    _, events = await told(project, fake, "Go.")

    assert [result.status for result in events.of(ToolResult)] == ["ok", "denied"]


def test_trust_outlasts_a_change_of_prose_but_not_of_commands(project):
    project.write("../.git", "")
    project.write("../.claude/commands/make.md", MAKES)
    accept(project)

    project.write("../.claude/commands/make.md", f"{MAKES} Thanks.")
    reworded = project.setup().config
    project.write("../.claude/commands/make.md", f"{MAKES} !`touch more`")

    assert reworded.untrusted == []
    assert "allowed-tools, runs in ../.claude/commands/make.md" in project.setup().config.warnings[0]


async def test_allowed_tools_last_for_one_turn(project, fake):
    project.write(f"{OWN}/make.md", "---\nallowed-tools: Bash(touch *)\ndisallowed-tools: Read\n---\nMake it.")
    project.write("file", "text")
    fake.play(*[Say(calls=[call("shell", command="touch made"), call("read", path="file")]), Say("Done.")] * 2)

    async with project.session() as (session, events):
        await session.prompt("/make")
        await session.prompt("Again.")

    assert [result.status for result in events.of(ToolResult)] == ["ok", "denied", "denied", "ok"]


@pytest.mark.parametrize("guard", ["rule", "hook"])
async def test_rules_and_hooks_hold_over_a_commands_own(project, fake, guard):
    project.write(f"{OWN}/make.md", MAKES)
    install(project, PreToolUse=hook("exit 2" if guard == "hook" else "true", "Bash"))

    text, _ = await told(project, fake, "/make", deny=["Bash(touch *)"] * (guard == "rule"))

    assert text.startswith("Made: Denied")
    assert not (project.root / "made").exists()


async def test_a_command_asks_as_the_models_would_and_is_part_of_its_turn(project, fake):
    project.write(f"{OWN}/make.md", "!`touch $0`")

    _, events = await told(project, fake, '/make "a; b"', approver=(user := User(YES)))

    assert [question.subject for question in user.questions] == ["touch 'a; b'"]
    assert (project.root / "a; b").exists()
    assert [mark(result) for result in events.of(ToolResult)] == [""]


@pytest.mark.parametrize("word", ['"$ARGUMENTS"', "'$ARGUMENTS'", '"$(printf %s "$ARGUMENTS")"'])
async def test_an_argument_in_quotes_stays_text(project, fake, word):
    project.write(f"{OWN}/say.md", f"!`printf %s {word}`")

    text, _ = await told(project, fake, f"/say {AWKWARD}", mode="full")

    assert (text, (project.root / "x").exists()) == (AWKWARD, False)


async def test_a_command_that_cannot_be_filled_in_fails_before_anything_runs(project, fake):
    project.write(f"{OWN}/risky.md", "!`touch made` !`sh -c 'echo $0'`")

    async with project.session(mode="full") as (session, _):
        end = await session.prompt("/risky $(date)")

    assert (end.outcome, "could run as code" in end.message) == ("failed", True)
    assert (session.is_empty, fake.requests, (project.root / "made").exists()) == (True, [], False)


async def test_an_interrupt_hands_back_a_command_that_was_still_running(project, fake):
    project.write(f"{OWN}/slow.md", "!`sleep 60`")

    async with project.session(mode="full") as (session, events), anyio.create_task_group() as group:
        group.start_soon(session.prompt, "/slow")
        await events.until(ToolStart)
        session.interrupt()

    assert ([each.text for each in session.queued], fake.requests) == (["/slow"], [])


async def test_a_key_that_is_not_obeyed_is_named_on_use(project, fake):
    project.write(".claude/commands/quick.md", "---\nmodel: haiku\ncontext: fork\n---\nHurry.")

    _, events = await told(project, fake, "/quick")

    assert [notice.text for notice in events.of(Notice)] == ["/quick: bosal does not obey its model, context."]


async def test_what_a_command_stood_for_survives_compaction(project, fake):
    project.write(".claude/commands/task.md", "Keep every public name.")
    fake.play(Say("Some words. " * 500), Say("Fine."), Say("A summary."), Say("Done."))

    async with project.session() as (session, events):
        await session.prompt("/task")
        await session.prompt("More.")
        await session.send(Compact())
        await session.prompt("Go on.")

    last = json.dumps(fake.requests[-1])
    assert events.of(Compaction)[0].summarised
    assert ("Keep every public name." in last, "Some words." in last) == (True, False)


async def test_init_and_review_are_built_in_until_a_file_takes_the_name(project, fake):
    texts = [(await told(project, fake, prompt))[0] for prompt in ("/init", "/review", "/review {main}")]
    project.write(".claude/commands/review.md", "Our way.")

    assert "never write it anew" in texts[0]
    assert texts[1].startswith("Review the uncommitted changes")
    assert texts[2].startswith("Review this: {main}")
    assert (await told(project, fake, "/review"))[0] == "Our way."


async def test_a_command_that_is_queued_in_mid_turn_is_expanded_too(project, fake):
    project.write(".claude/commands/also.md", "Also this.")
    fake.play(Say(calls=[call("shell", command="touch made")]), Say("Done."))

    async with project.session(approver=User(YES, meanwhile=lambda: session.queue("/also"))) as (session, events):
        await session.prompt("Start.")

    assert expansions(events) == ["Also this."]


async def test_the_app_offers_commands_and_keeps_its_own_names(project, fake):
    project.write(
        ".claude/commands/git/ship.md", "---\ndescription: Ship \x1b[2J it\nargument-hint: [x] [y]\n---\nGo $0."
    )
    project.write(".claude/commands/status.md", "Report.")
    project.write(".claude/agents/vague.md", "No description.")
    fake.play(Say("Shipped."), Say("Reported."))

    async with open_app(project, size=(160, 40)) as app:
        at_start = app.screen
        await app.type("/git:")
        offered = app.screen
        await app.press("tab", *"now", "enter")
        await app.sees("Shipped.")
        await app.submit("/command:status")
        await app.sees("Reported.")
        await app.submit("/skills")
        await app.sees("Skills, commands and agents")
        page = app.screen.partition("Skills, commands and agents")[2]

    assert ".claude/commands/status.md is /command:status here" in at_start
    assert "/git:ship  [x] [y]: Ship ␛[2J it" in offered
    assert "Go now." in fake.requests[0]["messages"][-1]["content"]
    assert ".claude/commands/git/ship.md" in page
    assert "Problems" in page
