"""Handing text to other programs: the user's editor, their pager and the clipboard."""

import os
import shlex
import shutil
import tempfile
from itertools import islice
from pathlib import Path

import anyio

from bosal.core.encoding import read_text
from bosal.core.errors import BosalError
from bosal.core.text import clean
from bosal.tui import clipboard
from bosal.tui.conversation import Conversation
from bosal.tui.screen import scrollback
from bosal.tui.screen.menu import mention
from bosal.tui.screen.surfaces.picker import Picker

_MOST_COPYABLE = 200


def _program(conversation: Conversation, variables: tuple[str, ...], fallbacks: tuple[str, ...]) -> str:
    environ = conversation.setup.environ
    installed = (name for name in fallbacks if shutil.which(name, path=environ.get("PATH")))
    if program := next(filter(None, map(environ.get, variables)), None) or next(installed, None):
        return program
    raise BosalError(f"There is no program for this. Set {variables[-1]}.")


async def _open_in(conversation: Conversation, program: str, name: str, text: str) -> str:
    """Returns the file's text afterwards. As in git, the variable may hold arguments or shell syntax."""
    with tempfile.TemporaryDirectory(prefix="bosal-") as folder:
        path = Path(folder, name)
        path.write_bytes(clean(text).encode())
        if status := await conversation.ui.terminal.lend(["/bin/sh", "-c", f"{program} {shlex.quote(str(path))}"]):
            raise BosalError(f"{program} ended with status {status}, so nothing changed.")
        return (read_text(path.read_bytes()) if path.is_file() else None) or ""


async def edit_prompt(conversation: Conversation, _: str = "") -> None:
    editor = _program(conversation, ("VISUAL", "EDITOR"), ("nano", "vi"))
    text = await _open_in(conversation, editor, "prompt.md", conversation.ui.state.draft.text)
    conversation.ui.update(draft=conversation.ui.state.draft.holding(clean(text).rstrip("\n")))


async def page(conversation: Conversation, _: str = "") -> None:
    text = "\n".join(
        row.text.rstrip() for row in scrollback.everything(conversation.ui.transcript, conversation.ui.size[0])
    )
    await _open_in(conversation, _program(conversation, ("PAGER",), ("less", "more")), "conversation.txt", text)


async def copy_text(conversation: Conversation, text: str) -> None:
    conversation.ui.terminal.send(clipboard.osc52(text))
    conversation.ui.update(hint=await anyio.to_thread.run_sync(clipboard.copy, text, conversation.setup.environ))


async def copy(conversation: Conversation, _: str = "") -> None:
    options = list(islice(scrollback.copyable(conversation.ui.transcript.blocks), _MOST_COPYABLE))
    if not options:
        conversation.ui.update(hint="There is nothing to copy yet.")
    elif text := await conversation.ui.ask(Picker.of("Copy", options)):
        await copy_text(conversation, text)


async def paste_image(conversation: Conversation, _: str = "") -> None:
    data = await anyio.to_thread.run_sync(clipboard.image, conversation.setup.environ)
    if data is None:
        conversation.ui.update(hint="No image on the clipboard (it takes wl-paste, xclip or pngpaste).")
        return
    path = conversation.setup.home.images_folder / f"{os.urandom(4).hex()}.png"
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_bytes(data)
    except OSError as error:
        raise BosalError(f"Cannot save the image in {path.parent}: {error.strerror}.") from error
    conversation.ui.update(draft=conversation.ui.state.draft.pasted(f" {mention(str(path))} "))
