"""Tab is pressed in real shells."""

import os
import shutil
import subprocess

import pytest

from bosal.cli.main import run
from bosal.cli.parser import APP, COMMANDS, parser_for
from tests.support.headless import read_until, terminal

COMPLETED = {
    "bosal ses": "sessions",
    "bosal --model x run --output-s": "--output-schema",
    "bosal run 'a b' --output-format st": "stream-json",
    "bosal --mode pl": "plan",
    "bosal acp --effort xh": "xhigh",
    "bosal sessions --limit 3 ren": "rename",
    "bosal sessions --js": "--json",
    "bosal undo --dry": "--dry-run",
    "bosal test no": "notes.yaml",
    "bosal run --add-dir n": "nested",
    "bosal undo --output-s": "--output-s",
}
STARTS = {
    "bash": (["bash", "--norc", "-i"], "source ../_bosal"),
    "zsh": (["zsh", "-f", "-i"], "bindkey -e; fpath+=(${PWD:h}); autoload -U compinit; compinit -u -D"),
}


@pytest.fixture
def script(capsys, monkeypatch):
    monkeypatch.setattr("gc.freeze", lambda: None)

    def printed(shell):
        assert run(["completion", shell]) == 0
        return capsys.readouterr().out

    return printed


def typed_on_a_terminal(shell, project):
    argv, set_up = STARTS[shell]
    with terminal() as (keys, options):
        environ = project.environ | {"TERM": "vt100"}
        with subprocess.Popen(argv, cwd=project.root, env=environ, stdout=options["stdin"], **options) as process:
            try:
                os.write(keys, f"PS1=REA''DY; {set_up}\n".encode())
                for line in COMPLETED:
                    read_until(keys, "READY")
                    os.write(keys, f"{line}\t\x01echo \x05 >> ../lines; echo DO''NE\n".encode())
                    read_until(keys, "DONE")
            finally:
                process.kill()
    return [line.split()[-1] for line in (project.root.parent / "lines").read_text().splitlines()]


def asked_of_fish(shell, project):
    program = "source ../_bosal; for line in $argv; echo (complete -C $line | cut -f1); end"
    argv = ["fish", "-N", "-c", program, *COMPLETED]
    done = subprocess.run(argv, cwd=project.root, env=project.environ, capture_output=True, text=True)
    assert done.stderr == ""
    return [offer or line.split()[-1] for line, offer in zip(COMPLETED, done.stdout.splitlines(), strict=True)]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_a_shell_completes_commands_flags_choices_and_paths(project, script, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    project.write("notes.yaml", "")
    project.write("nested/a", "")
    project.write("../_bosal", script(shell))

    words = (asked_of_fish if shell == "fish" else typed_on_a_terminal)(shell, project)

    assert dict(zip(COMPLETED, (word.rstrip("/") for word in words), strict=True)) == COMPLETED


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_a_script_names_every_command_and_flag(script, shell):
    flags = {flag for name in (APP, *COMMANDS) for flag in parser_for(name)._option_string_actions}
    text = script(shell).replace("-l ", "--").replace("-s ", "-")  # As fish declares them.

    assert [word for word in (*COMMANDS, *flags) if word not in text] == []
