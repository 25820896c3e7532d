"""The folders and files that a command line might touch."""

import glob
import os.path
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from bosal.dispatch.commands import Script, Word

_MOST_FOLDERS = 32
_MOST_MATCHES = 1000
_MOST_WILD_LEVELS = 3


def folders(script: Script, start: Path) -> list[Path] | None:
    """Every folder that it might be in, since any `cd` can fail or sit in a subshell. None if that is unknown."""
    found = [start]
    for program, *words in (command.words for command in script.commands if command.words):
        if program.text not in ("cd", "pushd", "popd"):
            continue
        plain = len(words) == 1 and not words[0].glob and not words[0].text.startswith(("-", "+"))
        moved = paths(words, found) if plain else None
        if moved is None or len(found) > _MOST_FOLDERS:
            return None
        # `cd link/..` goes back to where the link is, unlike any other use of that path.
        found = list(dict.fromkeys([*found, *moved, *(Path(os.path.normpath(each)) for each in moved)]))
    return found


def paths(words: Iterable[Word], within: list[Path]) -> list[Path] | None:
    """Every path that the words might name. None if that is unknown, or too many to go through."""
    found = []
    for word in words:
        if not word.literal or (word.glob and sum(map(glob.has_magic, word.text.split("/"))) > _MOST_WILD_LEVELS):
            return None
        for text in _readings(word.text):
            for folder in within:
                found.append(folder / text)
                if word.glob:
                    matches = glob.iglob(text.replace("[", "[[]"), root_dir=folder)
                    found += [folder / match for match in islice(matches, _MOST_MATCHES)]
        if len(found) > _MOST_MATCHES:
            return None
    return found


def _readings(text: str) -> set[str]:
    """A tilde may or may not be quoted, and an option may have a path joined on."""
    texts = {text, text[2:], text.partition("=")[2]} if text.startswith("-") else {text}
    return {reading for each in texts if each for reading in (each, os.path.expanduser(each))}


def files_under(folder: Path) -> Iterator[Path]:
    """The nearest first, and none of git's own."""
    waiting = [folder]
    for each in waiting:
        with suppress(OSError), os.scandir(each) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    yield Path(entry.path)
                elif entry.name != ".git":
                    waiting.append(Path(entry.path))
