"""Lines, their endings and their differences. Only `\\n` and `\\r\\n` end a line."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_CONTEXT = 3
# Matching is quadratic at worst. Past this many pairs of lines, a changed region counts as all new.
_MOST_PAIRS = 25_000_000

Opcode = tuple[str, int, int, int, int]


def split(text: str) -> list[str]:
    """The lines, each with its ending."""
    return _LINE.findall(text)


def flat(text: str) -> str:
    return text.replace("\r\n", "\n")


def bare(line: str) -> str:
    return flat(line).removesuffix("\n")


def ending_near(text: str, position: int) -> str:
    """The ending of the line at `position`, or of the one before if it has none."""
    at = text.find("\n", position)
    if at < 0:
        at = text.rfind("\n")
    return "\r\n" if at > 0 and text[at - 1] == "\r" else "\n"


def opcodes(old: list[str], new: list[str]) -> list[Opcode]:
    """As difflib gives them, but quick for a small change to a long file."""
    most = min(len(old), len(new))
    head = next((at for at in range(most) if old[at] != new[at]), most)
    tail = next((at for at in range(most - head) if old[-1 - at] != new[-1 - at]), most - head)
    old_end, new_end = len(old) - tail, len(new) - tail
    middle: list[Opcode] = [("replace", head, old_end, head, new_end)]
    if (old_end - head) * (new_end - head) <= _MOST_PAIRS:
        found = SequenceMatcher(None, old[head:old_end], new[head:new_end]).get_opcodes()
        middle = [(tag, a + head, b + head, c + head, d + head) for tag, a, b, c, d in found]
    codes = [("equal", 0, head, 0, head), *middle, ("equal", old_end, len(old), new_end, len(new))]
    return [code for code in codes if code[1] < code[2] or code[3] < code[4]]


def carry_over(actual: list[str], old: list[str], new: list[str], changed: list[str], ending: str) -> str:
    """Apply the step from `old` to `new` to the lines that are really there.

    `actual` is `old` as the file has it, and `changed` is `new` as the file should have it. A line that
    the step keeps is copied byte for byte. The others take the ending of the line in their place.
    """
    result = []
    for tag, a, b, c, d in opcodes(old, new):
        if tag == "equal":
            result += actual[a:b]
            continue
        for offset, line in enumerate(changed[c:d]):
            model = actual[max(0, min(a + offset, b - 1))] if actual else ""
            result.append(line.replace("\n", ending_near(model, 0) if model.endswith("\n") else ending))
    return "".join(result)


def keep_endings(before: str, content: str) -> str:
    """New content for a whole file, with the line endings that the file has. Explicit CRLFs stand."""
    if "\r\n" not in before or "\r\n" in content:
        return content
    new = split(content)
    return carry_over(split(before), split(flat(before)), new, new, ending_near(before, len(before)))


def diff(before: str, after: str) -> str:
    """The hunks of a unified diff."""
    old, new = split(before), split(after)
    rows = []
    for hunk in _hunks(opcodes(old, new)):
        (_, a, _, c, _), (_, _, b, _, d) = hunk[0], hunk[-1]
        rows.append(f"@@ -{a + (b > a)},{b - a} +{c + (d > c)},{d - c} @@\n")
        for tag, a, b, c, d in hunk:
            if tag == "equal":
                rows += [f" {line}" for line in old[a:b]]
            else:
                rows += [f"-{line}" for line in old[a:b]] + [f"+{line}" for line in new[c:d]]
    return "".join(row if row.endswith("\n") else f"{row}\n\\ No newline at end of file\n" for row in rows)


def _hunks(codes: list[Opcode]) -> Iterator[list[Opcode]]:
    hunk: list[Opcode] = []
    for index, (tag, a, b, c, d) in enumerate(codes):
        last = index == len(codes) - 1
        if tag != "equal" or (hunk and not last and b - a <= 2 * _CONTEXT):
            hunk.append((tag, a, b, c, d))
            continue
        kept = min(b - a, _CONTEXT)
        if hunk:
            yield [*hunk, (tag, a, a + kept, c, c + kept)]
        hunk = [] if last else [(tag, b - kept, b, d - kept, d)]
    if hunk:
        yield hunk
