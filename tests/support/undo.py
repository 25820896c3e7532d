"""Short ways to play calls, and to take them back."""

import os
import subprocess

from bosal.testing.script import call


def shell(command):
    return call("shell", command=command)


def edit(path, old, new):
    return call("edit", path=path, old_string=old, new_string=new)


def listed(proposal):
    return {os.path.basename(os.fsdecode(item.path)): item.doubt or item.action for item in proposal.plan.items}


def uncovered(proposal):
    return {os.path.basename(os.fsdecode(path)): why for path, why in proposal.plan.uncovered.items()}


async def undo(session, turns=1, only=None, *, force=False):
    proposal = await session.undo.propose(turns, only)
    return await session.undo.carry_out(proposal, {item.path for item in proposal.plan.items if force})


async def redo(session):
    return await session.undo.carry_out(await session.undo.propose_redo())


def git(project, *arguments):
    argv = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.com", *arguments]
    return subprocess.run(argv, cwd=project.root, env=project.environ, capture_output=True, check=True).stdout
