"""Replace one piece of text with another, forgiving the slips that models make in quoting it.

An exact match comes first, with either line ending. Failing that, a loose match ignores indentation,
trailing spaces and typographic look-alikes. It only locates the span: lines that the edit does not change
are copied from the file, and the others are indented as the file indents.
"""

import re
from difflib import SequenceMatcher, get_close_matches

from bosal.core.errors import ToolError
from bosal.workspace import lines
from bosal.workspace.indentation import indent_of, reindent

# One character for one, so that a position in the plain text is a position in the file.
_LOOK_ALIKES = {
    "'": "‘’‚‛",
    '"': "“”„‟",
    "-": "‐‑‒–—−",
    " ": "\u00a0\u2002\u2003\u2009\u202f\u3000",
    "\ufffd": "".join(map(chr, range(0xDC80, 0xDD00))),  # How a byte that is not text was shown.
}
_PLAIN = {ord(char): plain for plain, chars in _LOOK_ALIKES.items() for char in chars}
_NEWLINE = r"\r?\n"

Span = tuple[int, int]


def replace(text: str, old: str, new: str, *, everywhere: bool = False) -> str:
    """Raises ToolError, with what to try next, unless the edit has one clear meaning."""
    old, new = lines.flat(old), lines.flat(new)
    if not old:
        raise ToolError("old_string is empty. Quote the text to replace, or use write to create a file.")
    if old == new:
        raise ToolError("old_string and new_string are the same, so there is nothing to change.")
    exact = _exact(text, old)
    spans = exact or _loose(text, old)
    if not spans:
        raise ToolError(_not_found(text, old, new))
    if not everywhere and (len(spans) > 1 or _overlaps_itself(text, old, exact)):
        raise ToolError(_ambiguous(text, spans))
    pieces, position = [], 0
    for start, end in spans:
        replacement = _replacement(text, (start, end), old, new, exact=bool(exact))
        pieces += [text[position:start], replacement]
        position = end
    edited = "".join(pieces) + text[position:]
    return edited if old.rstrip("\n") == new.rstrip("\n") else _keep_final_newline(text, edited)


def _exact_pattern(old: str) -> re.Pattern[str]:
    return re.compile(_NEWLINE.join(map(re.escape, old.split("\n"))))


def _exact(text: str, old: str) -> list[Span]:
    return [match.span() for match in _exact_pattern(old).finditer(text)]


def _overlaps_itself(text: str, old: str, exact: list[Span]) -> bool:
    """`a\\na` is in `a\\na\\na` twice, though a scan finds it once."""
    if not exact:
        return False
    start = exact[0][0]
    return bool(_exact_pattern(old).search(text, start + 1 + text.startswith("\r\n", start)))


def _loose(text: str, old: str) -> list[Span]:
    if not old.strip():
        return []
    *whole, last = old.translate(_PLAIN).split("\n")
    pattern = "".join(rf"[ \t]*{_words(line)}(?:{_NEWLINE}|\Z)" for line in whole)
    if last.strip():
        pattern += rf"[ \t]*{_words(last)}(?=\r?$)" if last != last.rstrip() else rf"[ \t]*{re.escape(last.strip())}"
    elif last:
        return []  # It ends inside an indentation, so there is no telling how much of that is meant.
    # Text quoted with its indentation starts a line. Text quoted without may start anywhere.
    pattern = f"^{pattern}" if old[0] in " \t\n" else pattern.removeprefix(r"[ \t]*")
    return [match.span() for match in re.finditer(pattern, text.translate(_PLAIN), re.MULTILINE)]


def _words(line: str) -> str:
    return rf"{re.escape(line.strip())}[ \t]*" if line.strip() else ""


def _replacement(text: str, span: Span, old: str, new: str, *, exact: bool) -> str:
    start, end = span
    if not exact and old.endswith("\n") and new and not new.endswith("\n"):
        new += "\n"  # Or the next line would be joined on.
    old_lines, new_lines, actual = lines.split(old), lines.split(new), lines.split(text[start:end])
    changed = new_lines
    margin = _margin(text, start)
    if exact and len(old_lines) == 1 and old[0] in " \t" and old.strip() and margin:
        # The quote began part of the way into the indentation, so every new line is short by as much.
        changed = new_lines[:1] + [margin + line if line.strip() else line for line in new_lines[1:]]
    elif not exact:
        changed = _indented(text, margin, old_lines, new_lines, actual)
    return lines.carry_over(actual, old_lines, new_lines, changed, lines.ending_near(text, start))


def _margin(text: str, start: int) -> str:
    """The indentation before `start`, if there is nothing else before it on its line."""
    before = text[text.rfind("\n", 0, start) + 1 : start]
    return "" if before.strip(" \t") else before


def _indented(text: str, margin: str, old: list[str], new: list[str], actual: list[str]) -> list[str]:
    later = [(sent, has) for sent, has in zip(old[1:], actual[1:], strict=False) if sent.strip()]
    if not indent_of(old[0]) and all(indent_of(sent) == indent_of(has) for sent, has in later):
        return new
    changed = reindent(new, old, [margin + actual[0], *actual[1:]], text)
    if changed is None:
        raise ToolError(
            "old_string matches but for its indentation, which differs in structure. "
            f"Copy it exactly. The file has (→ is a tab, · a space):\n{_visible([margin + actual[0], *actual[1:]])}"
        )
    return [line.removeprefix(margin) for line in changed[:1]] + changed[1:]


def _keep_final_newline(before: str, after: str) -> str:
    if not after or before.endswith("\n") == after.endswith("\n"):
        return after
    if before.endswith("\n"):
        return after + lines.ending_near(before, len(before))
    return after.removesuffix("\n").removesuffix("\r")


def _ambiguous(text: str, spans: list[Span]) -> str:
    numbers = ", ".join(str(text.count("\n", 0, start) + 1) for start, _ in spans[:10])
    where = f"{len(spans)} places, at lines {numbers}" if len(spans) > 1 else f"overlapping places at line {numbers}"
    return f"old_string matches {where}. Add surrounding lines to single one out, or set replace_all."


def _not_found(text: str, old: str, new: str) -> str:
    problem = "old_string is not in the file."
    if all(re.match(r"\s*\d+\t", line) for line in lines.split(old)):
        return f"{problem} Leave out the line numbers that read puts before each line."
    if len(new.strip()) > 10 and new in lines.flat(text):
        problem += " new_string is, so this edit may already be made."
    file_lines = lines.split(text)
    stripped = [line.strip()[:200] for line in file_lines[:50_000]]
    wanted = [line.strip()[:200] for line in lines.split(old)]
    offset, longest = max(enumerate(wanted), key=lambda pair: len(pair[1]))
    close = set(get_close_matches(longest, set(stripped), n=3)) if longest else set()
    starts = [max(0, at - offset) for at, line in enumerate(stripped) if line in close][:50]
    if not starts:
        return f"{problem} Read the file again and copy the text exactly."
    best = max(starts, key=lambda at: SequenceMatcher(None, wanted, stripped[at : at + len(wanted)]).ratio())
    nearest = _visible(file_lines[best : best + len(wanted)])
    return f"{problem} The nearest text starts at line {best + 1} (→ is a tab, · a space):\n{nearest}"


def _visible(file_lines: list[str]) -> str:
    def mark(match: re.Match[str]) -> str:
        return match[0].replace("\t", "→").replace(" ", "·")

    return "\n".join(re.sub(r"^[ \t]+|[ \t]+$", mark, lines.bare(line)[:300]) for line in file_lines[:30])
