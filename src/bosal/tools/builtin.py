"""The tools that read and change files."""

import re
from importlib.util import find_spec
from typing import Any

from bosal.core.errors import ToolError
from bosal.dispatch.contract import Hook, Invocation, Runs, Tool, Writes
from bosal.permissions.policy import Policy
from bosal.secrets.placeholders import PLACEHOLDER
from bosal.secrets.values import Secrets
from bosal.tools.change import Edit, Write
from bosal.tools.patch import ApplyPatch
from bosal.tools.read import Read
from bosal.tools.search import Find, Grep
from bosal.tools.seen import Seen
from bosal.tools.syntax import AstRewrite, AstSearch, name_files


def file_tools(policy: Policy, seen: Seen, secrets: Secrets) -> list[Tool[Any]]:
    """`seen` is what one model knows, so each subagent gets tools of its own."""
    workspace = policy.workspace
    tools: list[Tool[Any]] = [
        Read(workspace, secrets),
        Edit(workspace, seen, secrets),
        ApplyPatch(workspace, seen, secrets),
        Write(workspace, seen, secrets),
        Grep(policy, secrets),
        Find(policy),
    ]
    if find_spec("ast_grep_py"):  # The `ast` extra.
        search = AstSearch(workspace, policy.may_read, secrets)
        tools += [search, AstRewrite(search, workspace, seen, secrets)]
    return tools


async def refuse_placeholders(invocation: Invocation) -> None:
    """A hook. Only a tool that changes files can put a secret back, and a command could write over the real value."""
    access = invocation.access
    paths = access.paths if isinstance(access, Writes) else ()
    text = access.command if isinstance(access, Runs) else "\n".join(map(str, paths))
    if "[" in text and (found := re.search(PLACEHOLDER, text)):
        raise ToolError(
            f"Not run: {found[0]} only stands for a secret, and is not filled in here. Have the command take the "
            "value from its variable or file, as in $NAME, or change the file that holds it with edit."
        )


FILE_HOOKS: tuple[Hook, ...] = (name_files, refuse_placeholders)
"""These come before any hook of the user's."""
