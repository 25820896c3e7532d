"""Only a tool that changes files can put a secret back, so a placeholder in a command or a new path is a mistake."""

import re

from bosal.core.errors import ToolError
from bosal.dispatch.contract import Invocation, Runs, Writes
from bosal.secrets.placeholders import PLACEHOLDER


async def refuse_placeholders(invocation: Invocation) -> None:
    """A hook. Run as it stands, such a command could write the placeholder over the real value."""
    access = invocation.access
    paths = access.paths if isinstance(access, Writes) else ()
    text = access.command if isinstance(access, Runs) else "\n".join(map(str, paths))
    if "[" in text and (found := re.search(PLACEHOLDER, text)):
        raise ToolError(
            f"Not run: {found[0]} only stands for a secret, and is not filled in here. Have the command take the "
            "value from its variable or file, as in $NAME, or change the file that holds it with edit."
        )
