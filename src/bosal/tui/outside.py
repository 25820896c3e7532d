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
from bosal.tui.screen import export
from bosal.tui.screen.menu import mention
from bosal.tui.screen.surfaces.picker import Picker

_MOST_COPYABLE = 200


def _program(talk: Conversation, variables: tuple[str, ...], fallbacks: tuple[str, ...]) -> str:
    environ = talk.setup.environ
    installed = (name for name in fallbacks if shutil.which(name, path=environ.get("PATH")))
    if program := next(filter(None, map(environ.get, variables)), None) or next(installed, None):
        return program
    raise BosalError(f"There is no program for this. Set {variables[-1]}.")


async def _open_in(talk: Conversation, program: str, name: str, text: str) -> str:
    """Returns the file's text afterwards. As in git, the variable may hold arguments or shell syntax."""
    with tempfile.TemporaryDirectory(prefix="bosal-") as folder:
        path = Path(folder, name)
        path.write_bytes(clean(text).encode())
        if status := await talk.ui.terminal.lend(["/bin/sh", "-c", f"{program} {shlex.quote(str(path))}"]):
            raise BosalError(f"{program} ended with status {status}, so nothing changed.")
        return (read_text(path.read_bytes()) if path.is_file() else None) or ""


async def edit_prompt(talk: Conversation, _: str = "") -> None:
    editor = _program(talk, ("VISUAL", "EDITOR"), ("nano", "vi"))
    text = await _open_in(talk, editor, "prompt.md", talk.ui.state.draft.text)
    talk.ui.update(draft=talk.ui.state.draft.holding(clean(text).rstrip("\n")))


async def page(talk: Conversation, _: str = "") -> None:
    text = "\n".join(row.text.rstrip() for row in export.everything(talk.ui.transcript, talk.ui.size[0]))
    await _open_in(talk, _program(talk, ("PAGER",), ("less", "more")), "conversation.txt", text)


async def copy_text(talk: Conversation, text: str) -> None:
    talk.ui.terminal.send(clipboard.osc52(text))
    talk.ui.update(hint=await anyio.to_thread.run_sync(clipboard.copy, text, talk.setup.environ))


async def copy(talk: Conversation, _: str = "") -> None:
    options = list(islice(export.copyable(talk.ui.transcript.blocks), _MOST_COPYABLE))
    if not options:
        talk.ui.update(hint="There is nothing to copy yet.")
    elif text := await talk.ui.ask(Picker.of("Copy", options)):
        await copy_text(talk, text)


async def paste_image(talk: Conversation, _: str = "") -> None:
    data = await anyio.to_thread.run_sync(clipboard.image, talk.setup.environ)
    if data is None:
        talk.ui.update(hint="No image on the clipboard (it takes wl-paste, xclip or pngpaste).")
        return
    path = talk.setup.home.images_folder / f"{os.urandom(4).hex()}.png"
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_bytes(data)
    except OSError as error:
        raise BosalError(f"Cannot save the image in {path.parent}: {error.strerror}.") from error
    talk.ui.update(draft=talk.ui.state.draft.pasted(f" {mention(str(path))} "))
