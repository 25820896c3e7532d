"""Why a call's recorded result must take the place of a new one. Each reason is shown to the user."""

import os.path
import re
from pathlib import Path

from bosal.core.entries import ToolResult
from bosal.dispatch.contract import Access, Reads, Runs, Searches, Uses, Writes
from bosal.secrets.values import MARK
from bosal.shell import parsing
from bosal.shell.read_only import only_reads
from bosal.testing.replay.wording import MASKED
from bosal.workspace.files import OUT_OF_WINDOW
from bosal.workspace.paths import real

NO_SANDBOX = "there is no sandbox here, so commands are not run"
TIMING = "it ran in the background, or ran out of time"
AFTER_UNRUN = "an earlier call that was not run may have changed the files"
OUTSIDE = "it reaches outside the project"
GIT = "the copy's repository has no remotes, other branches or staged changes, and its new commits have other names"
SECRET = "it holds a secret, which the log has masked"
_TIMED = re.compile(r"(?m)^\[(Timed out after|The user sent this to the background|It left processes running)")
_SYSTEM = ("/dev/", "/usr/", "/bin/")


def not_to_run(access: Access, then: ToolResult, root: Path, *, sandboxed: bool) -> str:
    """Only what is known to stay inside the copy runs, so a tool that is new to this list is safe."""
    match access:
        case Runs() if not sandboxed:
            return NO_SANDBOX
        case Runs(outside=True):
            return "it left the sandbox"
        case Runs() if MASKED in access.command:
            return SECRET
        case Runs():
            return TIMING if then.arguments.get("background") or _TIMED.search(then.text) else ""
        case Writes() if then.status == "failed" and OUT_OF_WINDOW in then.text:
            return "it was refused for lines that had left the model's window"
        case Reads() | Searches() | Writes():
            paths = access.paths if isinstance(access, Writes) else (access.path,)
            return "" if all(real(path).is_relative_to(root) for path in paths) else OUTSIDE
        case Uses(name="Skill" | "TodoWrite"):
            return ""
    return "it depends on more than the project's files"


def not_to_trust(access: Access, then: ToolResult, now: str, root: Path) -> str:
    """For a call that ran and gave something else: what the replay itself may have done to it."""
    if MARK in str(then.arguments):
        return SECRET
    if not isinstance(access, Runs):
        return ""
    if "[The sandbox may have stopped this" in now:
        return "the sandbox stopped it"
    script = parsing.parse(access.command)
    if script and any(each.argv[:1] == ["git"] for each in script.commands):
        return GIT
    words = [*script.reads, *script.writes, *(w for each in script.commands for w in each.words[1:])] if script else []
    return OUTSIDE if any(_leaves(word.text, access.folder, root) for word in words) else ""


def _leaves(word: str, folder: Path, root: Path) -> bool:
    if word.startswith(("~", "$HOME", "${HOME}")):
        return True
    path = Path(os.path.normpath(folder / word))
    if word.startswith(_SYSTEM) or path.is_relative_to(root):
        return False
    return word != "/" and os.path.exists(Path(*path.parts[:2]))  # Or it is only a pattern, as in `sed /a/d`.


def may_change_files(tool: str, access: Access) -> bool:
    if isinstance(access, Runs):
        script = parsing.parse(access.command)
        return script is None or bool(script.writes) or not all(map(only_reads, script.commands))
    return isinstance(access, Writes) or tool == "agent" or tool.startswith("mcp__")
