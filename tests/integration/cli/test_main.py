import json
import tempfile
from pathlib import Path

import pytest

from bosal.cli import main, parser
from bosal.core.errors import StoreError, UsageError


@pytest.fixture
def run_into(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def run(error, *argv):
        def fail(_):
            raise error

        monkeypatch.setattr(parser, "parse", fail)
        return main.run(list(argv))

    return run


@pytest.mark.parametrize(
    ("error", "status", "line"),
    [
        (StoreError("It is full."), 1, "It is full."),
        (ExceptionGroup("", [ExceptionGroup("", [UsageError("No such \x1b[2J.")])]), 2, "No such ␛[2J."),
        (BaseExceptionGroup("", [KeyboardInterrupt()]), 130, "Interrupted."),
    ],
)
def test_an_expected_failure_is_one_line_even_from_inside_a_task_group(run_into, capsys, error, status, line):
    assert run_into(error) == status
    assert tuple(capsys.readouterr()) == ("", f"bosal: {line}\n")


def test_a_bug_is_one_line_that_points_at_its_traceback(run_into, capsys):
    status = run_into(KeyError("oops"), "--output-format=JSON")

    stdout, stderr = capsys.readouterr()
    (message,) = json.loads(stdout)["errors"]
    assert (status, stderr) == (1, f"bosal: {message}\n")
    assert message.startswith("Internal error (KeyError).")
    assert Path(message.split()[-1].removesuffix(".")).read_text().endswith("KeyError: 'oops'\n")


@pytest.mark.parametrize(
    "argv",
    [
        ["explain --output-format json"],
        ["--", "--output-format=json"],
        ["--output-format", "json", "--output-format", "text"],
        ["--output-format"],
    ],
)
def test_a_failure_prints_no_result_unless_the_flag_asks_for_one(run_into, capsys, argv):
    run_into(UsageError("Wrong."), *argv)

    assert capsys.readouterr().out == ""
