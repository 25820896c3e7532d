"""Earlier prompts: a file with a JSON object on each line."""

import os
from collections.abc import Callable, Container
from contextlib import suppress
from pathlib import Path

import msgspec

MOST_PROMPTS = 1_000
_MOST_READ_BYTES = 2 << 20
_MOST_KEPT_CHARS = 100_000


class _Prompt(msgspec.Struct, kw_only=True):
    session: str = ""
    """It comes first, so that a line that was cut short still says whose it is."""
    project: str
    text: str


def load(path: Path, project: str) -> list[str]:
    """This project's, the oldest first and each only once. A line that cannot be read is passed over."""
    texts = []
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _MOST_READ_BYTES))
        decoder = msgspec.json.Decoder(_Prompt)
        for line in file:
            with suppress(ValueError):
                if (prompt := decoder.decode(line)).project == project:
                    texts.append(prompt.text)
    return list(dict.fromkeys(reversed(texts)))[:MOST_PROMPTS][::-1]


def remember(path: Path, project: str, session: str, text: str, mask: Callable[[str], str]) -> None:
    """The session has the prompt too, so failing to add it here loses nothing."""
    if len(text) <= _MOST_KEPT_CHARS:
        with suppress(OSError), open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "wb", 0) as file:
            # The line break comes first, so that a line cut short by a crash spoils only itself.
            file.write(b"\n" + msgspec.json.encode(_Prompt(session=session, project=project, text=mask(text))))


def erase(path: Path, session: str, texts: Container[str]) -> set[str]:
    """Blank the session's prompts and any with these texts, and return them. Raises OSError.

    That is done in place, so it needs no room on the disk and loses nothing that an open app adds meanwhile.
    """
    erased, start, at = set(), msgspec.json.encode({"session": session})[:-1], 0
    with suppress(FileNotFoundError), path.open("r+b") as file:
        for line in file:
            text = ""
            with suppress(ValueError):
                text = msgspec.json.decode(line, type=_Prompt).text
            if line.startswith(start) or (text and text in texts):
                os.pwrite(file.fileno(), b" " * len(line.removesuffix(b"\n")), at)
                erased.add(text)
            at += len(line)
    return erased
