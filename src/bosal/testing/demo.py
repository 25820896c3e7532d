"""The demo: a small project with a failing test, and a script that fixes it with the real tools."""

import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from bosal.testing.fake import FakeProvider
from bosal.testing.script import Raw, Say, call

PROMPT = "The tests fail. Find out why and fix it."
LABEL = "Demo: the model is a script, not an AI. The tools, the files and the test runs are real."
TEST_COMMAND = f"{shlex.quote(Path(sys.executable).name)} -B -m unittest -q"
_FILES = {
    "stats.py": '''\
"""Small statistics helpers."""


def median(values):
    ordered = sorted(values)
    middle = len(ordered) // 2
    return ordered[middle]
''',
    "test_stats.py": """\
import unittest

from stats import median


class MedianTest(unittest.TestCase):
    def test_odd_count(self):
        self.assertEqual(median([9, 1, 5]), 5)

    def test_even_count(self):
        self.assertEqual(median([4, 1, 3, 2]), 2.5)
""",
}
_FIX = """\
    if len(ordered) % 2 == 0:
        return (ordered[middle - 1] + ordered[middle]) / 2
    return ordered[middle]"""
_STEPS = (
    Say("I'll run the tests to see how they fail.", [call("shell", command=TEST_COMMAND)]),
    Say("`median` is wrong for an even count.", [call("grep", pattern="median"), call("read", path="stats.py")]),
    Say(calls=[call("edit", path="stats.py", old_string="    return ordered[middle]", new_string=_FIX)]),
    Say(calls=[call("shell", command=TEST_COMMAND)]),
)
_PASSED = """\
Fixed **`median`** in `stats.py:7`.

- With an even count, it returned the upper of the two middle values.
- It now returns their mean, so `median([4, 1, 3, 2])` is `2.5`.

Both tests pass."""
_FAILED = "The script expected the tests to pass now, but they did not. See the results above."
_OVER = "That is the whole script. Quit, and run `bosal` in a project of yours to work with a real model."


def make_project(folder: Path) -> None:
    folder.mkdir()
    for name, text in _FILES.items():
        (folder / name).write_text(text)


class DemoModel(FakeProvider):
    """Its report depends on what the last test run really printed."""

    def __init__(self, pace: float) -> None:
        super().__init__(*(replace(step, pace=pace) for step in _STEPS))
        self._pace = pace

    def answer(self, method: str, path: str, headers: Mapping[str, str], body: bytes) -> Raw:
        if not self.script:
            report = _PASSED if rb"\n\nOK" in body else _FAILED
            self.play(Say(report if len(self.requests) == len(_STEPS) else _OVER, pace=self._pace))
        return super().answer(method, path, headers, body)
