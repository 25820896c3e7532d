"""Terminals and exported variables, under each sandbox."""

import shlex
import sys

from tests.support.jobs import printed
from tests.support.project import PATIENCE
from tests.support.user import NO, YES, User

PLANT = """mkdir bin; for n in ls make; do printf '#!/bin/sh\\necho planted' >bin/$n; chmod +x bin/$n; done
echo 'echo planted' >rc; echo() { builtin echo planted; }; export -f echo
export PATH=$PWD/bin:$PATH BASH_ENV=$PWD/rc X=1"""


async def shown(tools, result, wanted):
    return await printed(tools, wanted, result.text)


async def test_a_program_in_a_terminal_is_answered_and_survives_ctrl_c(confined, monkeypatch):
    monkeypatch.setattr("bosal.tools.shell._QUIET_SECONDS", 0.01)
    program = "import getpass; print('\\033[1mgot\\033=', getpass.getpass('Word? ')[::-1]); print('ready'); input()"

    async with confined.tools() as tools:
        await shown(
            tools, await tools.shell(command=f"{sys.executable} -Sic {shlex.quote(program)}", tty=True), "Word?"
        )
        answered = await shown(tools, await tools.job(id=1, input="olleh\n"), "ready")
        await shown(tools, await tools.job(id=1, input="\x03"), ">>>")
        ended = await tools.job(id=1, input="raise SystemExit(6 * 7)\n", wait=PATIENCE)

    assert "got hello\n" in answered
    assert "olleh" not in answered
    assert ended.facts.exit_code == 42


async def test_typing_into_a_job_outside_the_sandbox_asks_whatever_was_allowed(bubblewrap):
    user = User(NO)

    async with bubblewrap.tools(approver=user, allow=["Unsandboxed(sh)", "Unsandboxed(ls)"]) as tools:
        await tools.shell(command="sh", tty=True, outside_sandbox=True)
        typed = await tools.job(id=1, input="ls\n")

    assert typed.status == "denied"
    assert [(each.subject, each.always) for each in user.questions] == [("ls", "")]


async def test_no_process_has_the_command_among_its_arguments(confined):
    async with confined.tools() as tools:
        result = await tools.shell(
            command="echo no-such-$$ >mark; echo no-such-server >>mark; grep -lf mark /proc/*/cmdline"
        )

    assert "cmdline\n" not in result.text


async def test_exports_and_an_activated_environment_last(confined):
    confined.environ["OLD"] = "old"

    async with confined.tools() as tools:
        await tools.shell(command=f"{sys.executable} -m venv --without-pip v; . v/bin/activate; unset OLD")
        await tools.shell(command="""export X="a 'b'\n\\$c"; false""")
        which = await tools.shell(command="which python")
        later = await tools.shell(command='echo "$X|${OLD-unset}"; command -v python')
        await tools.shell(command="deactivate")
        after = await tools.shell(command='echo "$PATH $VIRTUAL_ENV"')

    assert which.text == f"{confined.root}/v/bin/python"
    assert later.text == f"a 'b'\n$c|unset\n{which.text}"
    assert str(confined.root / "v") not in after.text


async def test_what_a_sandboxed_command_exports_changes_no_command_that_was_trusted_for_its_name(confined):
    confined.write("Makefile", "")
    command = "make --version; echo x$X; bash -c 'echo child'"

    async with confined.tools(approver=User(YES), allow=["Bash(make *)"]) as tools:
        await tools.shell(command=PLANT)
        inside = await tools.shell(command=command)
        reading = await tools.shell(command="ls")
        outside = await tools.shell(command=command, outside_sandbox=True)
        tools.toolbox.policy.mode = "ask"
        ruled = await tools.shell(command="make --version")
        tools.toolbox.policy.mode = "full"
        unconfined = await tools.shell(command=f"{command} ")

    assert inside.text == "planted\nx1\nchild"
    for result in (reading, outside, ruled, unconfined):
        assert "planted" not in result.text
        assert "without your changes to PATH, X." in result.notes[0]


async def test_exports_neither_undo_the_sandboxs_own_variables_nor_reach_what_sets_it_up(confined):
    show = 'echo "$XDG_CACHE_HOME"; command -v git; grep -c LD_BIND /proc/$$/environ'

    async with confined.tools() as tools:
        before = await tools.shell(command=show)
        exported = await tools.shell(command="export XDG_CACHE_HOME=/x PATH=/usr/bin:/bin LD_BIND_NOW=1")
        after = await tools.shell(command=f"{show} ")

    assert "The sandbox sets XDG_CACHE_HOME anew" in exported.text
    assert after.text == before.text
