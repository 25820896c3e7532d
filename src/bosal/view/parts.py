"""Long text and long diffs in parts, each of which can be laid out alone and at once."""

import re
from collections.abc import Iterator

PART_CHARS, PART_LINES = 50_000, 2_000
# A hunk's header stays with the lines before it, which is where the gap between hunks is drawn.
_LINES = re.compile(rf"(?:.*\n){{1,{PART_LINES}}}(?:@@.*\n)?")
_HEADER = re.compile(r"\n@@ -(\d+),\d+ \+(\d+)")


def text_parts(text: str) -> Iterator[str]:
    """Together they are the text. Only a line that is longer than a part is divided."""
    start = 0
    while len(text) - start > PART_CHARS or text.count("\n", start) > PART_LINES:
        lines = _LINES.match(text, start, start + PART_CHARS)
        end = lines.end() if lines else start + PART_CHARS
        yield text[start:end]
        start = end
    if start < len(text):
        yield text[start:]


def diff_parts(diff: str) -> Iterator[str]:
    """Each is a diff of its own. The rest of a divided line has that line's sign and number."""
    header = sign = ""
    for text in text_parts(diff):
        yield (part := header + sign + text)
        whole, _, unfinished = f"\n{part}".rpartition("\n")
        last = max(0, whole.rfind("\n@@ -"))
        if numbers := _HEADER.match(whole, last):
            kept, removed, added = (whole.count(f"\n{each}", last) for each in " -+")
            header = f"@@ -{int(numbers[1]) + kept + removed},0 +{int(numbers[2]) + kept + added},0 @@\n"
        sign = unfinished[:1]
