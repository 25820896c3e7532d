"""Telling a model why the text that it quoted is not in the file."""

import heapq
import re
from difflib import get_close_matches

from bosal.workspace import lines

_MOST_LINES = 50_000
_MOST_COMPARED = 200
_SHOWN = 30


def explain(text: str, old: str, new: str, names: tuple[str, str] = ("old_string", "new_string")) -> str:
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
