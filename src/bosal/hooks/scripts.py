"""Telling a hook that blocks from one whose script is missing or does not parse, since both exit with 2.

It goes by the files, and never by the words of an error: a hook that works may print "No such file".
"""

import ast
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from bosal.core.encoding import read_text
from bosal.hooks.process import run_script
from bosal.shell import parsing, reach
from bosal.shell.parsing import Word

_SHELLS = ("sh", "bash", "dash", "ksh", "zsh")
_INTERPRETER = re.compile(r"(ba|da|k|z)?sh|(python|pypy)[\d.]*|perl|ruby|node|php|source|\.")
_LAUNCHERS = ("env", "exec", "command", "timeout", "nice", "uv", "poetry", "pipenv", "pdm", "npx", "bun", "deno", "tsx")
_TAKE_A_FILE = ("awk", "gawk", "grep", "jq", "sed")
_SCRIPT = re.compile(r"[^-].*\.(sh|bash|py|pl|rb|[cm]?[jt]s|php)")
_INLINE = re.compile(r"-[A-Za-z]*[cm]|-e|--eval")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?-[^{}]*)?\}")
_OWN_FOLDER = re.compile(r'\$\(dirname "?\$(0|\{BASH_SOURCE\[0\]\})"?\)')
_DEEPEST = 4
_LARGEST = 1 << 20
_SECONDS = 5


class Scripts:
    def __init__(self) -> None:
        self._syntax: dict[tuple[str, str], bool] = {}

    async def flaw(self, argv: Sequence[str], folder: Path, environ: Mapping[str, str], stderr: str) -> str:
        """What kept a command that has just ended from being run as written, or ""."""
        return await _Search(self._syntax, environ, stderr).command(list(map(Word, argv)), [folder], 0, sure=True)


class _Search:
    def __init__(self, syntax: dict[tuple[str, str], bool], environ: Mapping[str, str], stderr: str) -> None:
        self._syntax, self._environ, self._stderr = syntax, environ, stderr

    async def command(self, words: Sequence[Word], folders: list[Path], depth: int, *, sure: bool) -> str:
        """One that is not `sure` to have been reached counts only if the hook's errors name its script."""
        program, inline, script = _what_runs(words)
        if inline:
            return await self._shell_code(program, inline.text, "its command", folders, depth, sure=sure)
        if not script:
            return ""
        paths = [
            folder / re.sub(r"^~(?=/)", lambda _: self._environ.get("HOME", "~"), script.text) for folder in folders
        ]
        is_named = os.path.basename(script.text) in self._stderr
        if not (path := next(filter(os.path.exists, paths), None)):
            return f"has no script at {script.text}" if sure or is_named else ""
        if not (os.path.isfile(path) and os.access(path, os.R_OK) and path.stat().st_size < _LARGEST):
            return ""
        text = read_text(path.read_bytes()) or ""
        if not program and (shebang := re.match(r"#!\s*(?:\S*/env\s+)?(\S+)", text)):
            program = os.path.basename(shebang[1])
        if program in _SHELLS and (sure or is_named):
            text = _OWN_FOLDER.sub(lambda _: str(path.parent), text) if "'" not in str(path) else text
            return await self._shell_code(program, text, script.text, folders, depth, sure=False)
        # The hook's Python may be newer than bosal's, but then its errors do not name the file.
        return f"cannot parse {script.text}" if path.suffix == ".py" and is_named and not _is_python(text) else ""

    async def _shell_code(
        self, shell: str, code: str, name: str, folders: list[Path], depth: int, *, sure: bool
    ) -> str:
        if not await self._parses(shell, code):
            return f"cannot parse {name}"
        code = _VARIABLE.sub(lambda found: self._environ.get(found[1] or found[2], found[0]), code)
        if depth == _DEEPEST or (script := parsing.parse(code)) is None:
            return ""
        within = reach.folders(script, folders[0])
        for each in script.commands if within else ():
            named = _what_runs(each.words)[2]
            is_optional = named and code.count(named.text) > 1  # As in `test -f a.sh && sh a.sh`.
            if flaw := await self.command(each.words, within or [], depth + 1, sure=sure and not is_optional):
                return flaw
        return ""

    async def _parses(self, shell: str, code: str) -> bool:
        """By the shell itself, which runs nothing under -n. A script may turn on extglob as it goes."""
        if (shell, code) not in self._syntax:
            program = shutil.which(shell, path=self._environ.get("PATH", os.defpath))
            argv = [program or shell, *(("-O", "extglob") if shell == "bash" and "extglob" in code else ()), "-n"]
            ran = await run_script(argv, code.encode(errors="replace"), Path("/"), {}, _SECONDS)
            self._syntax[shell, code] = not ran.status
        return self._syntax[shell, code]


def _what_runs(words: Sequence[Word]) -> tuple[str, Word | None, Word | None]:
    """The interpreter, if one is named; and the shell code that it is given, or else its script."""
    names = [os.path.basename(each.text) for each in words]
    if not words or not words[0].literal:
        return "", None, None
    if names[0] in _LAUNCHERS:
        starts = (
            at for at in range(1, len(words)) if _INTERPRETER.fullmatch(names[at]) or _SCRIPT.fullmatch(names[at])
        )
        if not (at := next(starts, 0)) or names[at] == ".":
            return "", None, None
        return ("", None, _known(words[at])) if _SCRIPT.fullmatch(names[at]) else _what_runs(words[at:])
    if names[0] in _TAKE_A_FILE:
        return names[0], None, next((_known(words[at + 1]) for at in range(len(words) - 1) if names[at] == "-f"), None)
    if not _INTERPRETER.fullmatch(names[0]):
        return "", None, _known(words[0]) if "/" in words[0].text else None
    program = "bash" if names[0] in ("source", ".") else names[0]
    for at, word in enumerate(words[1:], 1):
        if program in _SHELLS and re.fullmatch(r"-[a-z]*c", word.text):
            return program, next(map(_known, words[at + 1 :]), None), None
        if program not in _SHELLS and _INLINE.fullmatch(word.text):
            break
        if _SCRIPT.fullmatch(word.text) or (at == 1 and not word.text.startswith(("-", "+"))):
            return program, None, _known(word)
    return program, None, None


def _known(word: Word) -> Word | None:
    return word if word.literal and not word.glob and word.text not in ("", "-") else None


def _is_python(text: str) -> bool:
    try:
        ast.parse(text)
    except (SyntaxError, ValueError):
        return False
    return True
