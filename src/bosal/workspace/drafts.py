"""The files that a write fills before it swaps them in. Each is named after its process, in case that is killed."""

import os
import re

from bosal.workspace.processes import is_alive

_DRAFT = re.compile(rb"\.bosal-([0-9a-f]{6})[0-9a-f]{6}\.tmp")


def draft_name() -> str:
    return f".bosal-{os.getpid():06x}{os.urandom(3).hex()}.tmp"


def is_draft(name: bytes) -> bool:
    return bool(_DRAFT.fullmatch(name))


def is_abandoned(name: bytes) -> bool:
    return bool((draft := _DRAFT.fullmatch(name)) and not is_alive(int(draft[1], 16)))
