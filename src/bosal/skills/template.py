"""A prompt with placeholders for what was typed after its name, and commands whose output belongs in it.

A template is cut into prose and commands before anything is filled in, and each piece is filled in one pass. So nothing
in an argument, or in a command's output, is ever taken for a placeholder or a command.
"""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

_SHELL = re.compile(
    r"^[ \t]*```![ \t]*\n(?P<block>(?s:.*?))\n[ \t]*```"
    # Code is passed over, so that `unwrap!` and `a` is not a command named "and".
    r"|``[^\n]*?``|`[^`\n]+`|(?<![\w!])!`(?P<line>[^`\n]+)`",
    re.MULTILINE,
)
_PLACEHOLDER = re.compile(
    r"\$(?:ARGUMENTS\[(?P<index>\d{1,3})\]|(?P<all>ARGUMENTS\b|@|\{ARGUMENTS\})"
    r"|\{@:(?P<start>\d{1,3})(?::(?P<length>\d{1,3}))?\}"
    r"|(?P<brace>\{)?(?:(?P<number>\d{1,3}(?!\w|[.,]\d))|(?P<name>[A-Za-z_]\w*))(?(brace)\}))"
)
# A quote counts only around a whole word, since what people type is prose, with apostrophes.
_WORD = re.compile(r"""(?:"([^"]*)"|'([^']*)'|“([^”]*)”)(?!\S)|(\S+?=)(?:"([^"]*)"|'([^']*)')(?!\S)|(\S+)""")
# After any of these, quotes may mean something else, or the text may be read as code a second time.
_READ_AGAIN = re.compile(
    r"<<|`|\$['\[]|\(\(|\[\[|\$\{[^}]*\Z|\$\Z|(?<!\S)#|\b(eval|ssh|su|watch|trap|let|case|xargs|awk)\s"
    r"|\b(\w*sh|python[\d.]*|node|perl|ruby|php)\s+(-\S+\s+)*-\w*[cepr]\b"
)
_PLAIN = re.compile(r"[\w@%+=:,./-]*")
_TOKEN = re.compile(r"\\.|\$\(|.", re.DOTALL)


class Piece(NamedTuple):
    text: str
    is_command: bool = False


def pieces(body: str) -> list[Piece]:
    found, start = [], 0
    for match in _SHELL.finditer(body) if "!`" in body or "```!" in body else ():  # Start-up scans every file.
        if command := (match["block"] or match["line"] or "").strip():
            found += [Piece(body[start : match.start()]), Piece(command, is_command=True)]
            start = match.end()
    return [*found, Piece(body[start:])]


class Filler:
    def __init__(self, typed: str, first: int, names: Sequence[str], variables: Mapping[str, str]) -> None:
        """`first` is the number of the first argument, and `names` are the arguments' own, in order."""
        self.used = False
        """Some placeholder has taken an argument."""
        self._typed = typed
        self._words = ["".join(groups) for groups in _WORD.findall(typed)]
        self._first = first
        self._names = list(names)
        self._variables = variables

    def prose(self, text: str) -> str:
        def fill(match: re.Match[str]) -> str:
            words = self._words_for(match)
            # Claude Code leaves a number that has no argument, which is often a price or part of a script.
            if words is None or (not words and match["number"] and self._first == 0):
                return match[0]
            return self._typed if match["all"] else " ".join(words)

        return _PLACEHOLDER.sub(fill, text)

    def variables(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda match: self._variables.get(match["name"], match[0]), text)

    def command(self, line: str) -> str:
        """Raises ValueError if an argument cannot be kept as text where it would go."""

        def fill(match: re.Match[str]) -> str:
            before = line[: match.start()]
            is_awks = match["number"] and _in_awk_program(before)
            words = None if is_awks or before.endswith("\\") else self._words_for(match)
            if words is None:
                return match[0]
            return as_text(words, before, self._typed if match["all"] else " ".join(words))

        return _PLACEHOLDER.sub(fill, line)

    def _words_for(self, match: re.Match[str]) -> list[str] | None:
        """None if it only looks like a placeholder."""
        if match["name"] in self._variables:
            return [self._variables[match["name"]]]
        if (span := self._span(match)) is None:
            return None
        self.used = self.used or bool(self._words[span])
        return self._words[span]

    def _span(self, match: re.Match[str]) -> slice | None:
        if match["all"]:
            return None if match["all"] == "@" and self._first == 0 else slice(None)
        if match["start"]:
            start = max(0, int(match["start"]) - 1)
            return slice(start, start + int(match["length"]) if match["length"] else None)
        if match["name"]:
            at = self._names.index(match["name"]) if match["name"] in self._names else -1
        else:
            at = int(match["index"]) if match["index"] else int(match["number"]) - self._first
        return slice(at, at + 1) if at >= 0 else None


def as_text(words: Sequence[str], before: str, joined: str) -> str:
    """What to write after `before` in a command line, so that what was typed stays text.

    That is a word each, or inside quotes `joined`. Raises ValueError.
    """
    quote = _open_quote(before)
    if not all(map(_PLAIN.fullmatch, [joined] if quote else words)) and _READ_AGAIN.search(before):
        raise ValueError(f"{joined!r} could run as code there")
    if quote == '"':
        return re.sub(r'[\\"$`]', r"\\\g<0>", joined)
    return joined.replace("'", "'\\''") if quote else shlex.join(words)


def _in_awk_program(before: str) -> bool:
    """Where `$1` is a field."""
    return _open_quote(before) == "'" and bool(re.search(r"awk\s[^|]*\Z", before[: before.rindex("'")]))


def _open_quote(text: str) -> str:
    """The quote that is open at its end, if any."""
    nesting = [""]
    for token in _TOKEN.findall(text):
        if nesting[-1] == "'":
            if token.endswith("'"):  # A backslash escapes nothing here.
                nesting.pop()
        elif token == "$(" or (nesting[-1] != '"' and token in ("(", "'", '"')):
            nesting.append(token[-1])
        elif nesting[-1] + token in ('""', "()"):
            nesting.pop()
    return nesting[-1].strip("(")
