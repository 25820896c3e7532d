"""Earlier prompts: an append-only file with a JSON object on each line."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from bosal.core.secrets import Secrets

MOST_PROMPTS = 1_000
_MOST_READ_BYTES = 2 << 20
_MOST_KEPT_CHARS = 100_000


class _Prompt(msgspec.Struct):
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


def remember(path: Path, project: str, text: str, secrets: Secrets) -> None:
    """The session has the prompt too, so failing to add it here loses nothing."""
    if len(text) <= _MOST_KEPT_CHARS:
        with suppress(OSError), open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "wb", 0) as file:
            # The line break comes first, so that a line cut short by a crash spoils only itself.
            file.write(b"\n" + msgspec.json.encode(_Prompt(project, secrets.mask(text))))
