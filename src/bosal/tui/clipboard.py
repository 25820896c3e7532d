"""The system clipboard, through whichever program this machine has for it."""

import base64
import shutil
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from bosal.core.text import clean

_SECONDS = 3
Tools = tuple[tuple[str | None, tuple[str, ...]], ...]
"""Each program, after the variable that must be set for it to work."""
_COPIERS: Tools = (
    (None, ("pbcopy",)),
    ("WAYLAND_DISPLAY", ("wl-copy",)),
    ("DISPLAY", ("xclip", "-selection", "clipboard")),
    ("DISPLAY", ("xsel", "--clipboard", "--input")),
)
_TMUX: Tools = (("TMUX", ("tmux", "load-buffer", "-w", "-")),)
_IMAGE_READERS: Tools = (
    (None, ("pngpaste", "-")),
    ("WAYLAND_DISPLAY", ("wl-paste", "--type", "image/png")),
    ("DISPLAY", ("xclip", "-selection", "clipboard", "-target", "image/png", "-out")),
)


def osc52(text: str) -> str:
    """Asks the terminal itself to copy, which also works over SSH. It gives no answer."""
    return f"\x1b]52;c;{base64.b64encode(clean(text).encode()).decode()}\a"


def _outputs(tools: Tools, environ: Mapping[str, str], run: Callable[[list[str]], bytes]) -> Iterator[bytes]:
    for variable, (name, *arguments) in tools:
        if (variable is None or environ.get(variable)) and (program := shutil.which(name, path=environ.get("PATH"))):
            with suppress(OSError, subprocess.SubprocessError):
                yield run([program, *arguments])


def copy(text: str, environ: Mapping[str, str]) -> str:
    """Returns what is known to have happened. Blocks."""

    def run(argv: list[str]) -> bytes:
        # These programs leave a child to serve the clipboard, which would hold a pipe open.
        quiet = subprocess.DEVNULL
        data = clean(text).encode()
        subprocess.run(argv, input=data, stdout=quiet, stderr=quiet, env=environ, timeout=_SECONDS, check=True)
        return b""

    in_tmux = bool(list(_outputs(_TMUX, environ, run)))
    # Over SSH, this machine's clipboard is not the one in front of the user.
    if not environ.get("SSH_CONNECTION") and next(_outputs(_COPIERS, environ, run), None) is not None:
        return "Copied."
    return f"{'Copied to tmux, and sent' if in_tmux else 'Sent'} to the terminal's clipboard, if it allows that."


def image(environ: Mapping[str, str]) -> bytes | None:
    """The PNG on the clipboard. Blocks."""

    def run(argv: list[str]) -> bytes:
        quiet = subprocess.DEVNULL
        return subprocess.check_output(argv, stdin=quiet, stderr=quiet, env=environ, timeout=_SECONDS)

    return next((data for data in _outputs(_IMAGE_READERS, environ, run) if data.startswith(b"\x89PNG")), None)
