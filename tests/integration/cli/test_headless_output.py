import json
import os
import subprocess
from unittest.mock import ANY

import pytest

from bosal.core.messages import Usage
from bosal.testing.script import Refuse, Say, call
from bosal.testing.server import serve
from tests.support.headless import last_object, running
from tests.support.project import PATIENCE

NO_USAGE = {"input_tokens": 0, "output_tokens": 0, "cached_tokens": 0, "reasoning_tokens": 0}
READ_THEN_ANSWER = (
    Say("Looking.", [call("read", path="notes.txt")], usage=Usage(400, 30, 0, 5)),
    Say("Buy milk.\u2028Café \x1b[1m", usage=Usage(500, 10, 400)),
)
SUCCESS = {
    "type": "result",
    "subtype": "success",
    "is_error": False,
    "result": READ_THEN_ANSWER[1].text,
    "errors": [],
    "session_id": ANY,
    "num_turns": 2,
    "duration_ms": ANY,
    "total_cost_usd": None,
    "permission_denials": [],
    "usage": {"input_tokens": 900, "output_tokens": 40, "cached_tokens": 400, "reasoning_tokens": 5},
}


@pytest.fixture
def notes(project, served):
    project.write("notes.txt", "buy milk\n")
    served.play(*READ_THEN_ANSWER)


def failure(run, status, cause, **fields):
    """Checks what every failed JSON run has in common: one result object, and its error as one line on stderr."""
    result = json.loads(run.stdout)
    failed = {"subtype": "error_during_execution", "is_error": True, "result": "", "errors": [ANY], "usage": NO_USAGE}
    assert (run.returncode, result) == (status, SUCCESS | failed | fields)
    assert cause in result["errors"][0]
    assert run.stderr == f"bosal: {result['errors'][0]}\n"


def test_text_puts_only_the_answer_on_stdout_whatever_the_locale(project, notes):
    project.environ |= {"LANG": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}

    run = project.cli("-p", "What do my notes say?")

    assert (run.returncode, run.stdout) == (0, f"{SUCCESS['result']}\n")
    assert run.stderr == "Looking.\n• read notes.txt\n"


def test_json_is_one_line_that_holds_the_result(project, notes):
    run = project.cli("run", "What do my notes say?", "--output-format", "json")

    (line,) = run.stdout.splitlines()
    result = json.loads(line)
    assert (run.returncode, result) == (0, SUCCESS)
    assert (type(result["duration_ms"]), len(result["session_id"])) == (int, 16)


def test_stream_json_is_an_event_per_line_that_ends_with_the_result(project, notes):
    project.configure('[models."custom/fake"]\ninput_price = 1000\ncached_price = 0\noutput_price = 10000')

    run = project.cli("run", "What do my notes say?", "--output-format=stream-json")

    events = [json.loads(line) for line in run.stdout.splitlines()]
    kinds = [event["type"] for event in events if event["type"] not in ("text_delta", "stage")]
    assert kinds == ["system", "prefix", "user", "reply", "tool_start", "tool_result", "reply", "turn_end", "result"]
    assert "".join(each["text"] for each in events if each["type"] == "text_delta") == f"Looking.{SUCCESS['result']}"
    assert events[-1] == SUCCESS | {"session_id": events[0]["session_id"], "total_cost_usd": pytest.approx(0.9)}
    assert (run.returncode, run.stderr) == (0, "")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["hi", "--max-truns", "2"], "Did you mean --max-turns?"),
        (["hi", "--mode", "\udcff"], "mode must be one of"),
        (["hi", "--model", "nobody/x"], "There is no provider 'nobody'"),
        (["hi", "--continue"], "There is no session in"),
        ([" "], "There is no prompt"),
    ],
)
def test_wrong_usage_exits_2_with_a_result_and_sends_nothing(project, served, arguments, cause):
    run = project.cli("run", "--output-format", "json", *arguments)

    failure(run, 2, cause, session_id=None, num_turns=0)
    assert served.requests == []


def test_no_model_exits_2_with_a_result(project):
    run = project.cli("run", "hi", "--output-format", "stream-json")

    failure(run, 2, "bosal demo", session_id=None, num_turns=0)


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (Refuse(401, "Incorrect API key."), "BOSAL_API_KEY"),
        (Refuse(404, "The model `fake` does not exist."), "Check the model name 'fake'"),
    ],
)
def test_a_refusal_exits_1_with_a_result(project, served, step, cause):
    served.play(step)

    failure(project.cli("run", "hi", "--output-format", "json"), 1, cause, num_turns=1)


def test_a_wrong_address_exits_1_with_a_result(project):
    with serve(None) as nobody:
        project.use(nobody)

    failure(project.cli("run", "hi", "--output-format", "json"), 1, f"Cannot connect to {nobody}", num_turns=1)


def test_a_run_with_no_answer_exits_1_with_a_reason(project, served):
    served.play(*[Say(" ", usage=Usage())] * 3)

    failure(project.cli("run", "hi", "--output-format", "json"), 1, "no answer", num_turns=3, result=ANY)


def test_a_limit_exits_3_and_passes_nothing_off_as_the_answer(project, notes):
    run = project.cli("run", "hi", "--max-turns", "1", "--output-format", "json")

    result = json.loads(run.stdout)
    assert (run.returncode, result["subtype"], result["is_error"]) == (3, "error_max_turns", True)
    assert (result["result"], result["num_turns"]) == ("", 1)


def test_a_call_that_would_ask_is_refused_and_listed(project, served):
    served.play(Say(calls=[call("write", path="a.txt", content="a")]), Say("I was not allowed to."))

    run = project.cli("run", "write it", "--mode", "ask", "--output-format", "json")

    told = served.requests[1]["messages"][-1]
    denial = {
        "tool_name": "write",
        "tool_use_id": told["tool_call_id"],
        "tool_input": {"path": "a.txt", "content": "a"},
    }
    assert (run.returncode, json.loads(run.stdout)["permission_denials"]) == (0, [denial])
    assert "approval" in told["content"]
    assert "1 call was denied" in run.stderr
    assert not (project.root / "a.txt").exists()


def test_bytes_that_are_not_utf8_are_replaced_wherever_they_come_from(project, served):
    served.play(Say("Fine."))
    project.root = project.root / "caf\udce9"
    project.root.mkdir()
    flags = ["--append-system-prompt", "extra \udcfe", "--output-format", "stream-json"]

    run = project.cli("run", "prompt \udcff", *flags)

    system, user = (message["content"] for message in served.requests[0]["messages"])
    assert (run.returncode, run.stderr, last_object(run.stdout)["result"]) == (0, "", "Fine.")
    assert (user, "extra \ufffd" in system, "caf\ufffd" in system) == ("prompt \ufffd", True, True)
    assert [session["title"] for session in project.cli_json("sessions", "--json")] == ["prompt \ufffd"]


def test_the_work_finishes_quietly_when_its_reader_has_gone(project, served):
    served.play(Say(calls=[call("write", path="a.txt", content="a")]), Say("Done."))
    reader, writer = os.pipe()
    os.close(reader)

    with running(project, "run", "write it", "--output-format", "stream-json", stdout=writer) as process:
        os.close(writer)
        _, stderr = process.communicate(timeout=PATIENCE)

    assert (process.returncode, stderr, project.read("a.txt")) == (0, "", b"a")


def test_it_runs_with_every_standard_stream_closed(project, served):
    served.play(Say(calls=[call("write", path="a.txt", content="a")]), Say("Done."))

    with running(project, "run", "write it", preexec_fn=lambda: os.closerange(0, 3)) as process:
        process.wait(PATIENCE)

    assert (process.returncode, project.read("a.txt")) == (0, b"a")


def test_an_answer_that_cannot_be_written_is_a_failure(project, served):
    served.play(Say("Done."))

    with (
        project.write("read-only", "").open() as unwritable,
        running(project, "run", "hi", stdout=unwritable) as process,
    ):
        _, stderr = process.communicate(timeout=PATIENCE)

    assert (process.returncode, stderr) == (1, "bosal: Cannot write to stdout: Bad file descriptor.\n")


def test_a_long_answer_arrives_whole_through_a_pipe_that_does_not_block(project, served):
    served.play(Say(answer := "0123456789" * 30_000))
    options = {"preexec_fn": lambda: os.set_blocking(1, False), "stderr": subprocess.DEVNULL}

    with running(project, "run", "hi", **options) as process:
        stdout, _ = process.communicate(timeout=PATIENCE)

    assert (process.returncode, len(stdout)) == (0, len(answer) + 1)


def test_the_demo_runs_headless_without_a_terminal_and_leaves_nothing_behind(project):
    (scratch := project.user / "tmp").mkdir()
    project.environ["TMPDIR"] = str(scratch)

    run = project.cli("demo")

    tools = [line.split()[1] for line in run.stderr.splitlines() if line.startswith("•")]
    assert (run.returncode, tools[-2:]) == (0, ["edit", "shell"])
    assert "the model is a script" in run.stderr.splitlines()[0]
    assert run.stderr.count("shell failed") == 1
    assert [*project.root.iterdir(), *scratch.iterdir(), *project.home.glob("sessions.db")] == []
