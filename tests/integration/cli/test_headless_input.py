import os
import subprocess
from contextlib import contextmanager

import pytest

from bosal.cli import stdin
from bosal.core.errors import UsageError
from bosal.testing.script import Say
from tests.support.headless import running
from tests.support.project import PATIENCE


@contextmanager
def as_stdin(file):
    saved = os.dup(0)
    os.dup2(file.fileno(), 0)
    try:
        yield
    finally:
        os.dup2(saved, 0)
        os.close(saved)


@pytest.fixture
def prompt_with(project):
    def prompt(argument, piped):
        with project.write("piped", piped).open() as file, as_stdin(file):
            return stdin.prompt_from(argument)

    return prompt


@pytest.fixture
def pipe(monkeypatch):
    """The writing end of stdin, on which any silence is too long."""
    monkeypatch.setattr(stdin, "SILENCE_SECONDS", 0)
    reading, writing = os.pipe()
    with open(reading, "rb") as reader, open(writing, "wb", buffering=0) as writer, as_stdin(reader):
        yield writer


@pytest.mark.parametrize(
    ("argument", "piped", "prompt"),
    [
        ("explain", b"the log\n", "explain\n\nthe log\n"),
        ("explain", b" \n", "explain"),
        ("", b"do it", "do it"),
        ("-", b"do it", "do it"),
        ("-", "café\r\n".encode("utf-16"), "café\n"),
        ("-", b"caf\xe9", "café"),
    ],
)
def test_the_prompt_is_the_argument_and_then_what_is_piped(prompt_with, argument, piped, prompt):
    assert prompt_with(argument, piped) == prompt


@pytest.mark.parametrize(
    ("argument", "piped", "problem"),
    [
        ("-", b"", "There is no prompt"),
        ("explain", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary data"),
        ("explain", b"x" * (stdin.MAX_BYTES + 1), "over 16 MiB"),
    ],
    ids=["empty", "binary", "huge"],
)
def test_input_that_cannot_be_a_prompt_is_refused(prompt_with, argument, piped, problem):
    with pytest.raises(UsageError, match=problem):
        prompt_with(argument, piped)


def test_a_pipe_that_has_begun_is_waited_for_with_a_note(pipe, monkeypatch):
    notes = []
    monkeypatch.setattr(stdin, "tell", lambda note: (notes.append(note), pipe.write(b" and more"), pipe.close()))
    pipe.write(b"some")

    assert stdin.prompt_from("explain") == "explain\n\nsome and more"
    assert notes == ["bosal: Waiting for stdin to end."]


def test_a_dash_waits_for_a_pipe_that_is_silent_at_first(pipe, monkeypatch):
    read = os.read

    def write_once_it_reads(*arguments):
        if not pipe.closed:
            pipe.write(b"late")
            pipe.close()
        return read(*arguments)

    monkeypatch.setattr(os, "read", write_once_it_reads)

    assert stdin.prompt_from("-") == "late"


def test_piped_input_reaches_the_model(project, served):
    served.play(Say("It is a log."))

    run = project.cli("-p", "explain", stdin="the log")

    assert (run.returncode, run.stdout, run.stderr) == (0, "It is a log.\n", "")
    assert served.requests[0]["messages"][-1]["content"] == "explain\n\nthe log"


def test_a_pipe_that_stays_silent_is_given_up_with_a_note(project, served):
    served.play(Say("Hello."))

    with running(project, "run", "hi", stdin=subprocess.PIPE) as process:
        process.wait(PATIENCE)

        assert (process.returncode, process.stdout.read()) == (0, "Hello.\n")
        assert (
            process.stderr.read() == "bosal: Nothing came on stdin in 3 s, so it is left out. Use - to wait for it.\n"
        )
