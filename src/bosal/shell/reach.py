"""The folders and files that a command line might touch."""

import glob
import os.path
import re
from collections.abc import Iterable
from fnmatch import fnmatch
from itertools import islice, pairwise, takewhile
from pathlib import Path

from bosal.shell.parsing import Command, Script, Word

_MOST_FOLDERS = 32
_MOST_MATCHES = 1000
_MOST_WILD_LEVELS = 3
_HERE = re.compile(r"^(\$PWD\b|\$\{PWD\}|\$\(pwd\))")
_TEMPORARY = re.compile(r"^(\$TMPDIR\b|\$\{TMPDIR(:-/tmp)?\}|\$\(mktemp -d\))")
# With any other test, find picks its files, and what it would remove is not evident.
_FIND_BROADLY = {"-delete", "-depth", "-mindepth", "-xdev", "-print", "-type", "-name", "-iname", "-not", "-L", "-P"}
_NAMES_IN_A_STORE = (".git", "objects", "refs", "packed-refs", "HEAD", "pack-0.pack")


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


def elsewhere(script: Script, source: str) -> list[Path] | None:
    """Where it writes, if it evidently first moves to an absolute or temporary folder, and every `cd` succeeds."""
    moves = [each.words for each in script.commands if each.argv[:1] in (["cd"], ["pushd"], ["popd"])]
    before = re.split(r"\bcd\s", source, maxsplit=1)[0]
    if not moves or ">" in before or "(" in before or any(len(words) != 2 for words in moves):
        return None
    found: list[Path] = []
    for _, word in moves:
        # Any temporary folder will do, since the question is only whether the workspace is left.
        text = word.text if word.literal else _TEMPORARY.sub("/tmp", word.text.replace('"', ""))
        if re.search(r"^-|[$`~*?]", text) or not (found or os.path.isabs(text)):
            return None
        found.append(Path(*found[-1:], text))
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


def removed(command: Command, within: list[Path]) -> list[Path]:
    """What it evidently deletes or moves away, with all that is under it."""
    program, *words = command.words
    operands = [word for word in words if not word.text.startswith("-")]
    if program.text == "mv":
        into_option = any(word.text.startswith(("-t", "--target")) for word in words)
        sources = operands if into_option else operands[:-1]
        operands = [word for word in sources if word.text.rstrip("/") not in (".", "..")]
    elif program.text == "find" and _deletes_broadly(command.argv):
        operands = list(takewhile(lambda word: not word.text.startswith(("-", "!", "(")), words)) or [Word(".")]
    elif program.text not in ("rm", "unlink"):
        return []
    named = (path for word in operands for path in _guessed(word, within) if os.path.lexists(path))
    # A link is itself removed, so only those on the way to it are followed.
    return [Path(os.path.normpath(os.path.join(os.path.realpath(path.parent), path.name))) for path in named]


def _deletes_broadly(argv: list[str]) -> bool:
    """Whether a find deletes, with no test that evidently spares a git store."""
    tests = list(takewhile(lambda text: not text.startswith("-exec"), argv))
    if "-delete" not in tests and "rm" not in argv[len(tests) :]:
        return False
    if any(text.startswith("-") and text not in _FIND_BROADLY for text in tests) or ("-type", "l") in pairwise(tests):
        return False
    return all(
        any(fnmatch(name, pattern) for name in _NAMES_IN_A_STORE) != (before in ("!", "-not"))
        for before, test, pattern in zip(tests, tests[1:], tests[2:], strict=False)
        if test in ("-name", "-iname")
    )


def _guessed(word: Word, within: list[Path]) -> list[Path]:
    """Also reads `"$PWD/a"` and `.*`, which are not certain enough to allow a command by."""
    if word.literal:
        return paths([word], within) or []
    pattern = _HERE.sub(".", word.text.replace('"', ""))
    if sum(map(glob.has_magic, pattern.split("/"))) > _MOST_WILD_LEVELS:
        return []
    return [each / match for each in within for match in islice(glob.iglob(pattern, root_dir=each), _MOST_MATCHES)]
