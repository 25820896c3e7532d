"""The tools that read and change files."""

from typing import Any

from bosal.core.secrets import Secrets
from bosal.dispatch.contract import Tool
from bosal.dispatch.policy import Policy
from bosal.tools.change import Edit, Write
from bosal.tools.read import Read
from bosal.tools.search import Find, Grep


def file_tools(policy: Policy, seen: dict[str, str], secrets: Secrets) -> list[Tool[Any]]:
    """`seen` has the digests of the files that one model knows, so each subagent gets tools of its own."""
    workspace = policy.workspace
    return [
        Read(workspace, secrets),
        Edit(workspace, seen, secrets),
        Write(workspace, seen, secrets),
        Grep(workspace, policy.may_read, secrets),
        Find(workspace, policy.may_list),
    ]
