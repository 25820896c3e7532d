"""Runs the `bash,test` blocks of a page in one shell, as a reader who pastes them in order would.

Each command must exit with 0, and its stdout must hold the TEXT of each `# expect: TEXT` line that follows it.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from tests.support.pages import name_of, tokens_of
from tests.support.project import PATIENCE

_EXPECT = re.compile(r"#\s*expect\s*:\s*(.*)", re.IGNORECASE)
_WITHOUT_NETWORK = ["bwrap", "--dev-bind", "/", "/", "--unshare-net"]
_PRELUDE = """set -o pipefail
trap 'kill $(jobs -p) 2>/dev/null' EXIT
"""


class Drift(AssertionError):
    def __init__(self, page, line, problem):
        super().__init__(f"{name_of(page)}:{line}: {problem}")


@dataclass
class Command:
    line: int
    text: str
    expected: list[tuple[int, str]] = field(default_factory=list)


def blocks_of(page):
    return [token for token in tokens_of(page) if token.type == "fence" and "test" in re.split(r"[, ]", token.info)]


def commands_of(page):
    commands = []
    for block in blocks_of(page):
        unfinished = None
        for number, line in enumerate(block.content.splitlines(), block.map[0] + 2):
            if unfinished:
                unfinished.text += f"\n{line}"
            elif expectation := _EXPECT.search(line):
                if line[: expectation.start()].strip() or not (commands and expectation[1].strip()):
                    raise Drift(page, number, "`# expect: TEXT` takes a line of its own, after a command.")
                commands[-1].expected.append((number, expectation[1].strip()))
            elif line.strip() and not line.lstrip().startswith("#"):
                commands.append(unfinished := Command(number, line))
            if unfinished and _is_whole(unfinished.text):
                unfinished = None
        if unfinished:
            raise Drift(page, unfinished.line, "This command has a syntax error, or does not end in its block.")
    return commands


def _is_whole(text):
    """bash itself is the judge. An open here-document is only a warning."""
    return not text.endswith("\\") and not subprocess.run(["bash", "-nc", text], capture_output=True).stderr


@cache
def isolation():
    """Without bubblewrap, only Python programs are kept off the network."""
    with suppress(OSError):
        if subprocess.run([*_WITHOUT_NETWORK, "true"], capture_output=True).returncode == 0:
            return _WITHOUT_NETWORK
    return []


def run_page(page, project):
    """Returns the commands, once all have done what the page says."""
    commands = commands_of(page)
    record = project.root.with_name("record")
    record.mkdir()
    script = _PRELUDE
    for command in commands:
        stem = shlex.quote(str(record / str(command.line)))
        script += f"eval {shlex.quote(command.text)} >{stem}.out 2>{stem}.err || exit\n: >{stem}.ok\n"
    ending = _run_shell(script, project)
    for command in commands:
        _judge(page, command, record / str(command.line), ending)
    return commands


def _run_shell(script, project):
    (project.user / ".gitconfig").write_text("[user]\nname = Reader\nemail = reader@example.invalid\n")
    environ = project.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{project.environ['PATH']}"}
    argv = [*isolation(), "bash", "-c", script]
    # With no terminal, a page behaves the same in CI and at a desk.
    detached = {"stdin": subprocess.DEVNULL, "start_new_session": True}
    with subprocess.Popen(argv, cwd=project.root, env=environ, **detached) as shell:
        try:
            return f"exited with {shell.wait(3 * PATIENCE)}"
        except subprocess.TimeoutExpired:
            return "did not end"
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(shell.pid, signal.SIGTERM)


def _judge(page, command, stem, ending):
    stdout, stderr = (stem.with_suffix(kind).read_text(errors="replace") for kind in (".out", ".err"))
    seen = f"\n\n$ {command.text}\n--- stdout\n{stdout}--- stderr\n{stderr}"
    if not stem.with_suffix(".ok").exists():
        raise Drift(page, command.line, f"The command {ending}.{seen}")
    for line, text in command.expected:
        if text not in stdout:
            raise Drift(page, line, f"Its stdout lacks {text!r}.{seen}")
