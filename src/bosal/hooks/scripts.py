"""The scripts that hooks name. They run outside the sandbox, so the model must not change them unasked."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from bosal.hooks.handlers import Handler

_SCRIPT_NAME = re.compile(r"\.(sh|bash|zsh|fish|py|[cm]?[jt]s|rb|pl|php|lua|go|ps1|jq|awk)$")
_INTERPRETER = re.compile(r"(ba|da|z|k|fi)?sh|python[\d.]*|node|bun|tsx|ruby|perl|php|lua|source|\.")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?-[^}]*)?\}")
_GIT_ROOT = re.compile(r"\$\((git rev-parse --show-toplevel[^)]*|pwd)\)")


def scripts_named(handlers: Iterable[Handler], root: Path, environ: Mapping[str, str]) -> list[Path]:
    """Including those that do not exist yet, since whatever is put there would run."""
    variables = {**environ, "CLAUDE_PROJECT_DIR": str(root), "PWD": str(root)}
    found: list[Path] = []
    for handler in handlers:
        words = _words(handler.command) if handler.args is None else [handler.command, *handler.args]
        found += _scripts(words, root, variables)
    return list(dict.fromkeys(found))


def _words(command: str) -> list[str]:
    command = _GIT_ROOT.sub("${PWD}", command).replace("\n", " ; ")
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return list(lexer)
    except ValueError:
        return command.split()


def _scripts(words: list[str], folder: Path, variables: Mapping[str, str]) -> Iterator[Path]:
    previous = ";"
    for word in words:
        if word.startswith("-") or re.match(r"\w+=", word):
            continue
        text = _VARIABLE.sub(lambda found: variables.get(found[1] or found[2], found[0]), word)
        path = Path(os.path.normpath(folder / re.sub("^~(?=/)", lambda _: variables.get("HOME", "~"), text)))
        interpreted = bool(_INTERPRETER.fullmatch(os.path.basename(previous)))
        if previous == "cd":
            folder = path
        elif " " in word and not os.path.exists(path):
            if interpreted:  # As in `sh -c "…"`.
                yield from _scripts(_words(word), folder, variables)
        elif not previous.endswith(">") and not re.search(r"[$*\0]", text) and not os.path.isdir(path):
            runnable = os.path.isfile(path) and (interpreted or os.access(path, os.X_OK))
            if runnable or _SCRIPT_NAME.search(text) or ("/" in text and previous in (";", "&&", "||", "|", "(", "&")):
                yield path
        previous = word
