import tracemalloc
from contextlib import suppress

import pytest

from bosal.core.errors import ToolError
from bosal.workspace import diffs, lines
from bosal.workspace.edits import replace

LINES = 5_000


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("old", "everywhere"), [("old", True), ("old", False), ("old ", False)])
def test_an_edit_keeps_nothing_for_each_match(old, everywhere, monkeypatch):
    monkeypatch.setattr("bosal.workspace.edits.STYLE_SAMPLE", 100)
    text = "xx = old\n" * LINES

    def edit():
        with suppress(ToolError):
            replace(text, old, "new", everywhere=everywhere)

    assert peak_bytes(edit) < (12 if everywhere else 6) * len(text)


@pytest.mark.parametrize("row", ["x = old\n", "{} = old\n"])
def test_a_diff_keeps_no_object_for_each_line(row, monkeypatch):
    monkeypatch.setattr(diffs, "_GROUP_LINES", 50)
    before = "".join(map(row.format, range(LINES)))
    after = before.replace("old", "new")

    assert peak_bytes(lambda: lines.diff(before, after)) < 12 * len(before)
