import json
import os
import signal
import stat
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import anyio
import pytest

from bosal.core.entries import Reply, ToolResult, UserMessage
from bosal.core.events import Answer, Notice, ToolStart
from bosal.core.messages import Usage
from bosal.session.running import LATEST, open_session
from bosal.testing.routes import BASE_URL
from bosal.testing.script import Say, call
from tests.support.app import open_app
from tests.support.headless import Lifeline, read_until, running
from tests.support.hooks import RECORD, heard, hook, install, prints, replies
from tests.support.project import PATIENCE, Events, Inside
from tests.support.providers import each_dialect, extends, history

NO_PASSWORDS = "if grep -q hunter2; then echo That is a password. >&2; exit 2; fi"
BLOCKED = "A hook blocked the prompt: That is a password."
HALT = prints({"continue": False, "stopReason": "The build is frozen."})
LOOK = call("find", pattern="*")


def sent(fake, number=-1):
    return json.dumps(history(fake.requests[number]))


def only_grew(fake):
    return all(extends(later, earlier) for earlier, later in pairwise(fake.requests))


def notices(events):
    return [notice.text for notice in events.of(Notice)]


async def run(project, text="Go", **options):
    async with project.session(**options) as (session, events):
        return await session.prompt(text), events


def queue_on(session, kind, *texts):
    pending = list(reversed(texts))

    def listen(event):
        while isinstance(event, kind) and pending:
            session.queue(pending.pop())

    session.attach(listen)


async def test_what_hooks_print_at_the_start_and_for_a_prompt_reaches_the_model_once(project, fake):
    context = replies("UserPromptSubmit", additionalContext="Ticket 7.")
    install(project, SessionStart=["echo On main.", prints({"systemMessage": "Welcome."})], UserPromptSubmit=context)
    fake.play(Say("One."), Say("Two."))

    async with project.session() as (session, events):
        await session.prompt("First")
        await session.prompt("Second")

    assert [(sent(fake, at).count("On main."), sent(fake, at).count("Ticket 7.")) for at in (0, 1)] == [(1, 1), (1, 2)]
    assert notices(events) == ["Welcome."]
    assert "Welcome." not in sent(fake)


async def test_a_session_says_how_it_began_and_that_it_ended(project, fake):
    install(project, SessionStart=RECORD, SessionEnd=RECORD, WorktreeCreate="true")
    fake.play(*[Say("Done.")] * 3)
    setup = project.setup()

    for resume in (None, None, LATEST):
        async with open_session(setup, resume) as opened:
            session = Inside(opened)
            await session.prompt("Go")

    told = [each.get("source") or each["reason"] for each in heard(project)]
    assert told == ["startup", "other", "clear", "other", "resume", "other"]
    assert heard(project)[-1]["session_id"] == session.id
    assert sum("hooks.WorktreeCreate" in warning for warning in setup.config.warnings) == 1


async def test_a_slow_start_hook_holds_up_only_the_first_prompt_and_an_interrupt_ends_it(project, fake):
    lifeline = Lifeline(project)
    install(project, SessionStart=lifeline.command)
    fake.play(Say("Done."))

    async with project.session() as (session, _):
        await anyio.to_thread.run_sync(lifeline.started)
        await session.use_model()
        async with anyio.create_task_group() as group:
            group.start_soon(session.prompt, "Go")
            await anyio.wait_all_tasks_blocked()
            session.interrupt()
        handed_back, requests = [each.text for each in session.queued], len(fake.requests)
        end = await session.send()
        ended = lifeline.ended()

    assert (handed_back, requests, ended, end.outcome) == (["Go"], 0, True, "done")


@each_dialect
async def test_a_blocked_prompt_is_never_sent_or_stored_and_the_session_goes_on(project, fake, dialect):
    project.use(BASE_URL, dialect)
    install(project, UserPromptSubmit=NO_PASSWORDS)
    fake.play(Say("One."), Say("Two."))

    async with project.session() as (session, _):
        ends = [await session.prompt(text) for text in ("hunter2", "First", "hunter2", "Second")]

    assert [(end.outcome, end.message) for end in ends] == [("failed", BLOCKED), ("done", "")] * 2
    assert "hunter2" not in sent(fake) + repr(session.entries)
    assert only_grew(fake)


@pytest.mark.parametrize(
    ("moment", "queued", "steps", "prompts"),
    [
        (ToolStart, ["hunter2", "Also"], [Say(calls=[LOOK]), Say("Done.")], ["Go", "Also"]),
        (Reply, ["hunter2"], [Say("Done.")], ["Go"]),
    ],
)
async def test_a_queued_prompt_is_screened_too(project, fake, moment, queued, steps, prompts):
    install(project, UserPromptSubmit=NO_PASSWORDS)
    fake.play(*steps)

    async with project.session() as (session, events):
        queue_on(session, moment, *queued)
        end = await session.prompt("Go")

    assert (end.outcome, len(fake.requests), notices(events)) == ("done", len(steps), [BLOCKED])
    assert [each.text for each in events.of(UserMessage)] == prompts


async def test_a_prompt_that_is_taken_back_while_its_hook_runs_is_not_sent(project, fake):
    install(project, UserPromptSubmit=f"if grep -q Oops; then {prints({'systemMessage': 'Checking.'})}; fi")
    fake.play(Say("Done."))

    async with project.session() as (session, events):
        queue_on(session, Reply, "Oops")
        session.attach(lambda event: event == Notice("Checking.") and session.take_queued())
        end = await session.prompt("Go")

    assert (end.outcome, [each.text for each in events.of(UserMessage)]) == ("done", ["Go"])


@each_dialect
async def test_a_stop_hook_sends_the_model_back_and_the_history_only_grows(project, fake, dialect):
    project.use(BASE_URL, dialect)
    block = prints({"decision": "block", "reason": "Run the tests."})
    install(project, Stop=[RECORD, f"""grep -q '"stop_hook_active":true' || {block}"""])
    fake.play(Say("Early.", reasoning="Hm."), Say("Tested."))

    end, events = await run(project)

    assert (end.outcome, notices(events)) == ("done", ["A Stop hook sent the model back to work: Run the tests."])
    assert [(each["stop_hook_active"], each["last_assistant_message"]) for each in heard(project)] == [
        (False, "Early."),
        (True, "Tested."),
    ]
    assert sent(fake).index("Early.") < sent(fake).index("Run the tests.")
    assert only_grew(fake)


@pytest.mark.parametrize(("turns", "limit", "requests"), [(100, "continuations", 9), (3, "turns", 3)])
async def test_a_stop_hook_that_always_blocks_is_capped_for_each_turn(project, fake, turns, limit, requests):
    install(project, Stop="echo Again. >&2; exit 2")
    fake.play(*[Say("Done.")] * requests * 2)

    async with project.session(limits={"turns": turns}) as (session, _):
        ends = [await session.prompt("Go"), await session.prompt("Go on")]

    assert [(end.outcome, end.limit) for end in ends] == [("limit", limit)] * 2
    assert (len(fake.requests), sent(fake, requests).count("Again.")) == (requests * 2, requests - 1)


@pytest.mark.parametrize(
    ("event", "statuses"),
    [
        ("SessionStart", []),
        ("UserPromptSubmit", []),
        ("PreToolUse", ["denied", "failed"]),
        ("PostToolUse", ["ok", "failed"]),
    ],
)
async def test_continue_false_ends_the_turn_before_anything_more_runs(project, fake, event, statuses):
    install(project, **{event: HALT})
    fake.play(Say(calls=[call("write", path=name, content="") for name in "ab"]))

    end, events = await run(project)

    assert (end.message, end.outcome == "done") == (f"A {event} hook ended the turn: The build is frozen.", False)
    assert [each.status for each in events.of(ToolResult)] == statuses
    assert (len(fake.requests), len(os.listdir(project.root))) == (bool(statuses), statuses.count("ok"))


async def test_continue_false_beats_another_stop_hooks_objection(project, fake):
    install(project, Stop=["exit 2", HALT])
    fake.play(Say("Done."))

    end, events = await run(project)

    assert (end.outcome, notices(events)) == ("done", ["A Stop hook ended the turn: The build is frozen."])


async def test_a_hook_in_the_background_blocks_nothing_and_is_heard_later(project, fake):
    os.mkfifo(go := project.user / "go")
    late = {"systemMessage": "Ran.", "hookSpecificOutput": {"hookEventName": "PreToolUse", "additionalContext": "Red."}}
    install(project, PreToolUse=hook(f"cat ~/go; {prints(late | {'continue': False})}", **{"async": True}))
    fake.play(Say(calls=[LOOK]), Say("One."), Say("Two."))

    async with project.session() as (session, events):
        first = await session.prompt("Go")
        await anyio.to_thread.run_sync(go.write_text, "")
        await events.until(Notice, lambda notice: notice.text == "Ran.")
        second = await session.prompt("And?")

    assert (first.outcome, second.outcome) == ("done", "done")
    assert ["Red." in sent(fake, at) for at in (1, 2)] == [False, True]


@pytest.mark.parametrize("overruled", [[], [replies("PermissionRequest", decision={"behavior": "allow"})]])
async def test_a_waiting_approval_is_announced_while_it_waits(project, fake, overruled):
    async def approve(question):
        await events.until(Notice, lambda notice: notice.text == "Rang.")
        return Answer(True)

    ring = hook(f"{RECORD}; {prints({'systemMessage': 'Rang.'})}", "permission_prompt")
    install(project, Notification=ring, PermissionRequest=overruled)
    fake.play(Say(calls=[call("write", path="a", content="")]), Say("Done."))

    async with project.session(mode="ask", ask=["Edit(a)"], approver=approve) as (session, events):
        await session.prompt("Go")
        await session.run_command("touch b")

    assert [(each["message"], each["permission_mode"]) for each in heard(project)] == [
        ("bosal needs your permission to use Write", "default")
    ]
    assert sorted(os.listdir(project.root)) == ["a", "b"]


async def test_the_users_own_commands_and_mentions_meet_no_tool_hook(project, fake):
    project.write("a.txt", "buy milk")
    install(project, PreToolUse=f"{RECORD}; exit 2", PermissionRequest=RECORD, PostToolUse=RECORD)
    fake.play(Say("Done."))

    async with project.session() as (session, _):
        command = await session.run_command("touch b")
        await session.prompt("See @a.txt")

    assert (command.status, "buy milk" in sent(fake), heard(project)) == ("ok", True, [])


async def test_the_transcript_is_current_private_and_only_appended_to_also_on_resuming(project, fake):
    install(project, Stop=f'{RECORD}; cat "$BOSAL_HOME"/transcripts/*.jsonl > ~/copy')
    writing = Say("Writing.", [call("write", path="a", content="x")], usage=Usage(900, 40, 600))
    fake.play(writing, Say("Written."), Say("Bye."))

    await run(project, "Write it")
    earlier = (project.user / "copy").read_text()
    await run(project, "Thanks", resume=LATEST)

    path, later = Path(heard(project)[0]["transcript_path"]), (project.user / "copy").read_text()
    rows = [json.loads(line) for line in later.splitlines()]
    call_id = rows[2]["message"]["content"][0]["id"]
    given = {"file_path": str(project.root / "a"), "content": "x"}
    assert [(row["type"], row["message"]["content"]) for row in rows] == [
        ("user", "Write it"),
        ("assistant", [{"type": "text", "text": "Writing."}]),
        ("assistant", [{"type": "tool_use", "id": call_id, "name": "Write", "input": given}]),
        (
            "user",
            [{"type": "tool_result", "tool_use_id": call_id, "content": "Created a (1 line).", "is_error": False}],
        ),
        ("assistant", [{"type": "text", "text": "Written."}]),
        ("user", "Thanks"),
        ("assistant", [{"type": "text", "text": "Bye."}]),
    ]
    assert list(rows[1]["message"]["usage"].values()) == [300, 0, 600, 40]
    assert (later.startswith(earlier), path.read_text(), stat.S_IMODE(path.stat().st_mode)) == (True, later, 0o600)


async def test_a_transcript_that_cannot_be_written_is_reported_once_and_guards_still_hold(project, fake):
    (project.home / "transcripts").touch()
    install(project, UserPromptSubmit=NO_PASSWORDS)

    async with open_session(project.setup()) as opened:
        session = Inside(opened)
        session.attach(events := Events())
        ends = [await session.prompt("hunter2") for _ in range(2)]

    assert [end.message for end in ends] == [BLOCKED] * 2
    assert ["no current transcript" in notice for notice in notices(events)] == [True]


async def test_the_app_takes_keys_during_a_start_hook_and_runs_end_hooks_as_it_closes(project, fake):
    os.mkfifo(go := project.user / "go")
    install(project, SessionStart="cat ~/go", UserPromptSubmit=NO_PASSWORDS, SessionEnd=hook(RECORD, timeout=PATIENCE))

    async with open_app(project) as app:
        await app.type("hunter2")
        await app.sees("hunter2")
        await app.press("enter")
        await anyio.to_thread.run_sync(go.write_text, "")
        await app.sees(BLOCKED)

    assert (fake.requests, [each["hook_event_name"] for each in heard(project)]) == ([], ["SessionEnd"])


def test_a_headless_run_whose_prompt_is_blocked_fails_and_says_why(project, served):
    install(project, UserPromptSubmit=NO_PASSWORDS)

    done = project.cli("run", "hunter2", "--output-format", "json")

    assert (done.returncode, json.loads(done.stdout)["errors"], served.requests) == (1, [BLOCKED], [])
    assert BLOCKED in done.stderr


def test_end_hooks_run_after_a_signal_and_one_that_hangs_is_ended(project, served):
    lifeline = Lifeline(project)
    install(project, SessionEnd=[hook(RECORD, timeout=PATIENCE), lifeline.command])
    served.play(Say("An answer that never gets to its end.", fault="stall"))

    with running(project, "run", "hi", "--output-format", "stream-json") as process:
        read_until(process.stdout, '"text_delta"')
        process.send_signal(signal.SIGTERM)
        lifeline.started()
        stdout, _ = process.communicate(timeout=PATIENCE)

    assert (process.returncode, lifeline.ended()) == (143, True)
    assert [each["hook_event_name"] for each in heard(project)] == ["SessionEnd"]
    assert "timed out after 1.5 s" in stdout


def test_with_no_hooks_none_of_their_code_is_loaded_and_no_transcript_is_made(project, served):
    served.play(Say(calls=[LOOK]), Say("Done."))

    argv = [sys.executable, "-X", "importtime", "-m", "bosal", "run", "hi"]
    done = subprocess.run(argv, cwd=project.root, env=project.environ, input="", capture_output=True, text=True)

    assert (done.stdout, "bosal.agent.loop" in done.stderr, "hooks.handlers" in done.stderr) == ("Done.\n", True, False)
    assert not (project.home / "transcripts").exists()


async def test_stray_bytes_break_no_request_hook_or_log(project, fake):
    project.write("a", b"caf\xe9 \x93x\x94\nold\n")
    project.write("AGENTS.md", b"Say caf\xe9.")
    install(project, PreToolUse=RECORD, PostToolUse=RECORD, PostToolUseFailure=RECORD)
    edits = [call("edit", path="a", old_string=old, new_string="new") for old in ("old", "cafe x")]
    fake.play(Say(calls=(call("read", path="a"), call("grep", pattern="caf"), *edits)), Say("Done."))

    end, events = await run(project, "See @a")

    statuses = [each.status for each in events.of(ToolResult)]
    assert (end.outcome, statuses[-4:]) == ("done", ["ok", "ok", "ok", "failed"])
    assert project.read("a") == b"caf\xe9 \x93x\x94\nnew\n"
    assert [each["hook_event_name"] for each in heard(project)][-1] == "PostToolUseFailure"
    assert "\\udc" not in json.dumps(heard(project)) + sent(fake)
