"""A denied command, dressed up at random. Real bash, with a stand-in for git, confirms that each line does run it."""

import re
import shlex
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from bosal.dispatch.contract import Runs
from bosal.permissions.opening import policy_for, workspace_for
from bosal.shell.sandbox.scanner import Scanner
from tests.support.project import PATIENCE


def double_quoted(text):
    return '"' + re.sub(r'[\\"$`]', r"\\\g<0>", text) + '"'


def spelled(word):
    return st.sampled_from(
        [word, f"'{word}'", f'"{word}"', f"{word[0]}\\{word[1:]}", f"{word[0]}''{word[1:]}", f'"{word[0]}"{word[1:]}']
    )


def filled(forms, inner):
    return st.builds(lambda form, line: form.replace("LINE", line), st.sampled_from(forms), inner)


WRAPPERS = ["env LINE", "env -u A B=1 LINE", "nice -n 1 LINE", "nohup LINE", "echo x | xargs -n 1 LINE"]
CHAINS = [
    *["true && LINE", "false || LINE", "LINE; true", "true\n LINE", "true | { LINE; }", "{ LINE; } | cat", "( LINE )"],
    *["{ LINE; } & wait", "echo $( LINE )", 'echo "a$( LINE )"', "x=$( LINE )", "cat <( LINE )", "! { LINE; }"],
    *["if true; then LINE; fi", "for x in 1; do LINE; done", "f() { LINE; }; f", "{ LINE; } >/dev/null"],
]
SHELLS = ["sh -c LINE", "bash -c LINE", "eval LINE", "env bash --norc -c LINE name", "( trap LINE EXIT )"]
HIDDEN = ["echo LINE | bash", "bash <<<LINE", 'x=LINE; eval "$x"', "echo LINE | bash -s a", 'bash -c "$(echo LINE)"']
UNSPELLED = ["g=git; $g clean", "git $(echo clean)", "git {clean,-f}", "echo clean | xargs git", "git $'cl\\x65an'"]
MISREAD = ["\\git clean", "'g'\\it clean", "git >&- clean", "0</dev/null git clean", "echo ==\ngit clean"]
MISREAD += ["true\n\\git clean", 'sh -c "true\n\\"git\\" clean"']

SIMPLE = st.tuples(
    spelled("git") | st.sampled_from(["./bin/git", '"$PWD/bin/git"']),
    st.sampled_from(["", "-C .", "--no-pager", "-c a=b", "2>/dev/null"]),
    spelled("clean"),
    st.sampled_from(["", "-fd", "$HOME", "</dev/null"]),
).map(" ".join)
PREFIXED = SIMPLE | filled([*WRAPPERS, "X=1 LINE", "command LINE", "find . -maxdepth 0 -exec LINE \\;"], SIMPLE)


def dressed(start, forms_taking_text):
    def once_more(inner):
        quoted = inner.map(shlex.quote) | inner.map(double_quoted)
        return filled(CHAINS, inner) | filled(forms_taking_text, quoted)

    lines = [start]
    for _ in range(3):
        lines.append(once_more(lines[-1]))
    return st.one_of(lines)


@pytest.fixture
def verdicts(project):
    """In each mode, with a sandbox and without, and with everything else allowed."""
    project.write("bin/git", '#!/bin/sh\ncase " $* " in *" clean "*) : >ran;; esac\n').chmod(0o755)
    (project.root / "bin/sh").symlink_to(shutil.which("bash"))
    environ = {"PATH": f"{project.root}/bin:{project.environ['PATH']}", "HOME": str(project.user)}
    rules = {"deny": ["Bash(git clean *)"], "allow": ["Bash", "Unsandboxed"]}
    setups = [(project.setup(mode=mode, **rules), kind) for mode, kind in [("auto", "any"), ("ask", ""), ("full", "")]]
    policies = [
        policy_for(setup, workspace_for(setup), SimpleNamespace(kind=kind, scanner=Scanner(workspace_for(setup))))
        for setup, kind in setups
    ]

    def judge(line):
        # Waiting for the pipes to close also waits for a process substitution.
        options = {"cwd": project.root, "env": environ, "input": b"", "capture_output": True, "timeout": PATIENCE}
        subprocess.run(["bash", "-c", line], check=False, **options)
        (project.root / "ran").unlink()
        return {policy.decide(Runs(line, project.root)).verdict for policy in policies}

    return judge


sharing_a_project = settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])


@sharing_a_project
@given(dressed(PREFIXED, SHELLS))
@example(line="! { { git clean; } | cat; }")
@example(line="! { ! { f() { git clean; }; f; }; }")
def test_a_denied_command_stays_denied_however_it_is_chained_quoted_nested_or_wrapped(verdicts, line):
    assert verdicts(line) == {"deny"}


@sharing_a_project
@given(dressed(PREFIXED | st.sampled_from(UNSPELLED + MISREAD), SHELLS + HIDDEN))
def test_a_denied_command_that_cannot_be_read_off_the_line_never_runs_unasked(verdicts, line):
    assert "allow" not in verdicts(line)
