"""Opening a link for the user."""

import shutil
import subprocess
import sys
import threading
from collections.abc import Mapping


def open_browser(url: str, environ: Mapping[str, str]) -> bool:
    """Returns whether one was started.

    The standard `webbrowser` falls back to text browsers and shares the terminal with them, which would
    wreck the app's screen.
    """
    program = shutil.which(_opener(environ), path=environ.get("PATH"))
    if not program:
        return False
    quiet = subprocess.DEVNULL
    try:
        process = subprocess.Popen(
            [program, url], stdin=quiet, stdout=quiet, stderr=quiet, env=environ, start_new_session=True
        )
    except OSError:
        return False
    threading.Thread(target=process.wait, daemon=True).start()
    return True


def _opener(environ: Mapping[str, str]) -> str:
    if chosen := environ.get("BROWSER"):
        return chosen
    if environ.get("SSH_CONNECTION"):
        return ""
    if sys.platform == "darwin":
        return "open"
    return "xdg-open" if environ.get("DISPLAY") or environ.get("WAYLAND_DISPLAY") else ""
