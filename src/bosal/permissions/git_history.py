"""Git commands that evidently print or copy files from git's own store, where no sandbox can hide one."""

import re
from collections.abc import Sequence
from typing import Literal

from bosal.shell.parsing import Command, Word

_PATCH = r"-[pucLU]|--(patch|cc$|word-diff|color-words|unified|binary)"
_SUMMARY = r"-s$|--((num|short|dir)?stat|name-(only|status)|no-patch|summary|raw|quiet)"
_ALWAYS = ("archive", "cat-file", "checkout-index", "fast-export", "format-patch", "range-diff")
_IF_ASKED = ("log", "whatchanged", "reflog", "stash", "diff-tree", "diff-index")
_REMOTE = r"(?!file:)[^/]+:"
_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree")


def printed(command: Command) -> tuple[Literal["history", "index"], Sequence[Word]] | None:
    """Where it prints from, and the paths that it keeps to, if it names any."""
    if command.argv[:1] != ["git"]:
        return None
    words = list(command.words[1:])
    while words and words[0].text.startswith("-"):
        del words[: 2 if words[0].text in _WITH_VALUE else 1]
    action, *texts = [word.text for word in words] or [""]
    end = texts.index("--") if "--" in texts else len(texts)
    options, paths = [each for each in texts[:end] if each.startswith("-")], words[end + 2 :]
    operands = [word for word in words[1 : end + 1] if not word.text.startswith("-")]
    patch, summary = (any(re.match(pattern, each) for each in options) for pattern in (_PATCH, _SUMMARY))
    if action in ("show", "cat-file") and operands and all(":" in word.text for word in operands):
        return "history", [Word(word.text.rpartition(":")[2], word.literal, word.glob) for word in operands]
    if action in _ALWAYS or (action in _IF_ASKED and patch) or (action == "show" and (patch or not summary)):
        return "history", paths
    is_local_clone = action == "clone" and not any(re.match(_REMOTE, word.text) for word in operands)
    if is_local_clone or (action == "worktree" and texts[:1] == ["add"]):
        return "history", ()
    # An operand of these may be a path or a commit. The caller goes by whether there is such a path.
    if action == "grep" and (len(operands) > 1 or "--cached" in options):
        return "history", paths or operands[1:]
    if action == "diff" and (patch or not summary):
        others = [word for word in operands if word.text != "HEAD"]
        if others:
            return "history", paths or others
        if operands or {"--cached", "--staged"} & {*options}:
            return "index", paths
    return None
