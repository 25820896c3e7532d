"""The tools that read and change files."""

from importlib.util import find_spec
from typing import Any

from bosal.dispatch.contract import Hook, Tool
from bosal.permissions.policy import Policy
from bosal.secrets.values import Secrets
from bosal.tools.change import Edit, Write
from bosal.tools.patch import ApplyPatch
from bosal.tools.placeholders import refuse_placeholders
from bosal.tools.read import Read
from bosal.tools.search import Find, Grep
from bosal.tools.seen import Seen
from bosal.tools.syntax import AstRewrite, AstSearch, name_files

FILE_HOOKS: tuple[Hook, ...] = (name_files, refuse_placeholders)
"""These come before any hook of the user's."""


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
