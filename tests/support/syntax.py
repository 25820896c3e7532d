"""For the tests of structural search, which needs an extra."""

import msgspec
import pytest

from bosal.core.text import clean
from bosal.workspace.syntax import scan
from bosal.workspace.syntax.scan import Parsed


def parse_in_process(monkeypatch):
    """The real worker's code without the cost of starting it. Skips the test if ast-grep is not installed."""
    pytest.importorskip("ast_grep_py")
    from bosal.workspace.syntax.worker import answer

    def parse(pattern, sources, check):
        return msgspec.convert([answer(pattern, grammar, clean(text)) for grammar, text in sources], list[Parsed])

    monkeypatch.setattr(scan, "parse", parse)
