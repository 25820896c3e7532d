"""What a session changed, and what a rewind did."""

from collections.abc import Sequence
from typing import NamedTuple

from bosal.core.entries import Redo, Rewind
from bosal.core.text import count
from bosal.view.code import diff_rows
from bosal.view.rows import BLANK, LayOut, Row, indent, paragraph

_MOST_LINES = 3_000
"""Of diff on one page, which is laid out all at once."""


class FileDiff(NamedTuple):
    name: str
    summary: str
    hunks: str = ""


def remark(entry: Rewind | Redo) -> str:
    paths = count(entry.restored, "path")
    if isinstance(entry, Redo):
        return f"Put back what was undone, with {paths}." if entry.restored else "Put back what was undone."
    prompts = count(entry.prompts, "prompt")
    if not entry.conversation:
        return f"Restored {paths} to before the last {prompts}. The conversation is as it was."
    return f"Went back {prompts}" + (f", and restored {paths}." if entry.restored else ". No file was restored.")


def text_sheet(lines: Sequence[str]) -> LayOut:
    return lambda width: indent(2, width, lambda room: paragraph("\n".join(lines), room))


def diff_sheet(files: Sequence[FileDiff], remarks: Sequence[str]) -> LayOut:
    def lay_out(width: int) -> list[Row]:
        rows = paragraph("\n".join([*(f"{each.name}  {each.summary}" for each in files), *remarks]), width)
        room = _MOST_LINES
        for file in (each for each in files if each.hunks):
            if room > 0:
                rows += [BLANK, *paragraph(file.name, width, "bold"), *diff_rows(file.hunks, file.name, width, room)]
            room -= file.hunks.count("\n")
        return rows + (paragraph(f"… {count(-room, 'more line')}", width, "dim") if room < 0 else [])

    return lambda width: indent(2, width, lay_out)
