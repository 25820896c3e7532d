"""What a session would find among the instructions, skills, commands and agents, and not read."""

from bosal.agent.instructions import Instructions
from bosal.config.setup import Setup
from bosal.context.tokens import usable
from bosal.context.window import Window
from bosal.permissions.opening import policy_for, workspace_for
from bosal.permissions.sandboxing import sandbox_for
from bosal.skills.index import SkillIndex
from bosal.skills.places import places


def unread(setup: Setup, window: int | None) -> list[str]:
    workspace = workspace_for(setup)
    may_read = policy_for(setup, workspace, sandbox_for(setup, workspace)).may_read
    empty = Window([], window and usable(window))
    instructions = Instructions(setup.root, setup.home.config, may_read, lambda _: None, setup.environ, lambda: empty)
    instructions.standing()
    return [*instructions.problems, *SkillIndex(places(setup.root, setup.home, setup.environ), may_read).problems]
