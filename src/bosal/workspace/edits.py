"""Replace one piece of text with another, forgiving the slips that models make in quoting it.

An exact match comes first, with either line ending. Failing that, a loose match ignores indentation,
trailing spaces and typographic look-alikes. It only locates the span: lines that the edit does not change
are copied from the file, and the others are indented as the file indents.
"""

import heapq
import re
from collections.abc import Callable, Iterable, Iterator
from difflib import get_close_matches
from io import StringIO
from itertools import chain, islice

from bosal.core.errors import ToolError
from bosal.workspace import lines
from bosal.workspace.indentation import indent_of, reindent, style_of

# One character for one, so that a position in the plain text is a position in the file.
_LOOK_ALIKES = {
    "'": "‘’‚‛",
    '"': "“”„‟",
    "-": "‐‑‒–—−",
    " ": "\u00a0\u2002\u2003\u2009\u202f\u3000",
    "\ufffd": "".join(map(chr, range(0xDC80, 0xDD00))),  # How a byte that is not text was shown.
}
PLAIN = {ord(char): plain for plain, chars in _LOOK_ALIKES.items() for char in chars}
_WITHOUT_SPACE = dict.fromkeys(code for code in range(0x3001) if chr(code).isspace())
_NEWLINE = r"\r?\n"
_INSIDE_NO_WORD = r"(?!(?<=\w)\w)"
_MOST_LISTED = 10
STYLE_SAMPLE = 50_000
Span = tuple[int, int]
_MOST_LINES = 50_000
_MOST_COMPARED = 200
_SHOWN = 30


def replace(text: str, old: str, new: str, *, everywhere: bool = False) -> str:
    """Raises ToolError, with what to try next, unless the edit has one clear meaning."""
    old, new = lines.flat(old), lines.flat(new)
    if not old:
        raise ToolError("old_string is empty. Quote the text to replace, or use write to create a file.")
    if old == new:
        raise ToolError("old_string and new_string are the same, so there is nothing to change.")
    edit = _Edit(text, old, new, everywhere)
    edited = edit.exactly()
    if edited is None:
        edited = edit.loosely()
    elif old.rstrip("\n") == new.rstrip("\n"):
        return edited  # The newline is the whole point of this edit.
    return keep_final_newline(text, edited)


class _Edit:
    def __init__(self, text: str, old: str, new: str, everywhere: bool) -> None:
        self.text, self.old, self.new, self.everywhere = text, old, new, everywhere
        crlfs = text.count("\r\n")
        self.mixed = 0 < crlfs < text.count("\n")
        self.ending = "\r\n" if crlfs else "\n"
        self.style = style_of(text[:STYLE_SAMPLE])

    def exactly(self) -> str | None:
        if self.old not in lines.flat(self.text):  # This is linear, where a pattern that misses is not.
            return None
        pattern = re.compile(_NEWLINE.join(map(re.escape, self.old.split("\n"))))
        spans = self._spans(pattern, self.text)
        return self._splice(spans, self._exact_replacement) if spans else None

    def loosely(self) -> str:
        if not self.text.endswith("\n"):  # Models often quote a last line with a newline that it lacks.
            self.text += lines.ending_near(self.text, len(self.text))
        old, text = self.old.translate(PLAIN), self.text.translate(PLAIN)
        pattern = _loose_pattern(old) if old.translate(_WITHOUT_SPACE) in text.translate(_WITHOUT_SPACE) else None
        spans = self._spans(pattern, text) if pattern else None
        if not spans:
            raise ToolError(explain_miss(self.text, self.old, self.new))
        if self.old.endswith("\n") and self.new and not self.new.endswith("\n"):
            self.new += "\n"  # Or the next line would be joined on.
        return self._splice(spans, self._reindented)

    def _spans(self, pattern: re.Pattern[str], text: str) -> Iterator[Span] | None:
        """One at a time, since there may be millions. None if there is no match."""
        rest = (match.span() for match in pattern.finditer(text))
        first = list(islice(rest, _MOST_LISTED))
        if first and not self.everywhere:
            start = first[0][0]
            # `a\na` is in `a\na\na` twice, though a scan finds it once.
            if len(first) > 1 or pattern.search(text, start + 1 + text.startswith("\r\n", start)):
                raise ToolError(_ambiguous(text, first, len(first) + sum(1 for _ in rest)))
        return chain(first, rest) if first else None

    def _splice(self, spans: Iterable[Span], replacement: Callable[[int, int], tuple[int, str]]) -> str:
        """`replacement` gives the new text and its start, which may reach back into the indentation."""
        edited, position = StringIO(), 0
        for span in spans:
            start, piece = replacement(*span)
            edited.write(self.text[position:start] + piece)
            position = span[1]
        return edited.getvalue() + self.text[position:]

    def _exact_replacement(self, start: int, end: int) -> tuple[int, str]:
        one_indented_line = indent_of(self.old) and self.old.strip() and "\n" not in self.old[:-1]
        if one_indented_line and self._margin(start):  # It matched by luck, with too little indentation.
            return self._reindented(start, end)
        if not self.mixed or "\n" not in self.new:
            return start, self.new.replace("\n", self.ending)
        new = lines.split(self.new)
        return start, self._carry_over(start, end, lines.split(self.old), new, new)

    def _reindented(self, start: int, end: int) -> tuple[int, str]:
        margin = self._margin(start)
        start -= len(margin)
        old, new, actual = lines.split(self.old), lines.split(self.new), lines.split(self.text[start:end])
        later = zip(old[1:], actual[1:], strict=True)
        if not indent_of(old[0]) and all(indent_of(sent) == indent_of(has) for sent, has in later if sent.strip()):
            # The quote starts at the first word of a line, and is otherwise indented as the file is.
            old = lines.split(margin + self.old)
            new = changed = lines.split(margin + self.new) if self.new else []
        elif (indented := reindent(new, old, actual, self.style)) is not None:
            changed = indented
        else:
            raise ToolError(
                "old_string matches but for its indentation, which differs in structure. "
                f"Copy it exactly. The file has {visible(actual)}"
            )
        return start, self._carry_over(start, end, old, new, changed)

    def _carry_over(self, start: int, end: int, old: list[str], new: list[str], changed: list[str]) -> str:
        ending = lines.ending_near(self.text, end) if self.mixed else self.ending
        return lines.carry_over(lines.split(self.text[start:end]), old, new, changed, ending)

    def _margin(self, start: int) -> str:
        """The indentation before `start`, if there is nothing else before it on its line."""
        at = start
        while at and self.text[at - 1] in " \t":
            at -= 1
        return self.text[at:start] if at == 0 or self.text[at - 1] == "\n" else ""


def _loose_pattern(old: str) -> re.Pattern[str] | None:
    *whole, last = old.split("\n")
    if not old.strip() or (last and not last.strip()):
        return None  # It ends inside an indentation, so there is no telling how much of that is meant.
    pattern = "".join(rf"[ \t]*{_words(line)}{_NEWLINE}" for line in whole)
    if last != last.rstrip():
        pattern += rf"[ \t]*{_words(last)}(?=\r?$)"
    elif last:
        pattern += rf"[ \t]*{re.escape(last.strip())}{_INSIDE_NO_WORD}"
    # Text quoted with its indentation starts a line. Text quoted without may start at any word.
    pattern = f"^{pattern}" if old[0] in " \t\n" else _INSIDE_NO_WORD + pattern.removeprefix(r"[ \t]*")
    return re.compile(pattern, re.MULTILINE)


def _words(line: str) -> str:
    return rf"{re.escape(line.strip())}[ \t]*" if line.strip() else ""


def keep_final_newline(before: str, after: str) -> str:
    if not after or before.endswith("\n") == after.endswith("\n"):
        return after
    if before.endswith("\n"):
        return after + lines.ending_near(before, len(before))
    return after.removesuffix("\n").removesuffix("\r")


def _ambiguous(text: str, first: list[Span], total: int) -> str:
    numbers = ", ".join(str(text.count("\n", 0, start) + 1) for start, _ in first)
    where = f"{total} places, at lines {numbers}" if total > 1 else f"overlapping places at line {numbers}"
    return f"old_string matches {where}. Add surrounding lines to single one out, or set replace_all."


def explain_miss(text: str, old: str, new: str, names: tuple[str, str] = ("old_string", "new_string")) -> str:
    problem = f"{names[0]} is not in the file."
    if all(re.match(r" *\d+\t", line) for line in lines.split(old)):
        return f"{problem} Leave out the line numbers that read puts before each line."
    if len(new.strip()) > 10 and new in lines.flat(text):
        problem += f" {names[1]} is, so this edit may already be made."
    file_lines = lines.split(text)
    have, wanted = _gist(file_lines[:_MOST_LINES]), _gist(lines.split(old))
    start = _nearest(have, wanted)
    if start is None:
        return f"{problem} Read the file again and copy the text exactly."
    end = start + len(wanted)
    if len(wanted) > _SHOWN:
        agreeing = next((at for at, line in enumerate(have[start:end]) if line != wanted[at]), 0)
        start += max(0, agreeing - 3)
    return f"{problem} Copy it exactly. From line {start + 1}, the nearest text is {visible(file_lines[start:end])}"


def _gist(some_lines: list[str]) -> list[str]:
    return [line.strip()[:200] for line in some_lines]


def _nearest(have: list[str], wanted: list[str]) -> int | None:
    offset, longest = max(enumerate(wanted), key=lambda pair: len(pair[1]))
    if not longest:
        return None
    # Comparing letter by letter is slow, so only the lines that share the most words are compared.
    words = set(re.findall(r"\w+", longest))
    likely = heapq.nlargest(
        _MOST_COMPARED, dict.fromkeys(have), key=lambda line: len(words.intersection(re.findall(r"\w+", line)))
    )
    close = get_close_matches(longest, likely, n=3)
    starts = [max(0, at - offset) for each in close for at, line in enumerate(have) if line == each]
    return max(starts[:50], key=lambda at: sum(map(str.__eq__, wanted, have[at : at + len(wanted)])), default=None)


def visible(file_lines: list[str]) -> str:
    """The lines with their outer whitespace shown, after a key to the marks."""
    rows = []
    for line in file_lines[:_SHOWN]:
        line = lines.bare(line)[:300]
        rows.append(re.sub(r"^[ \t]+|[ \t]+$", lambda gap: gap[0].replace("\t", "→").replace(" ", "·"), line))
    return "\n".join(["(→ is a tab, · a space):", *rows])
