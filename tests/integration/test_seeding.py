import sys
from types import ModuleType

from hypothesis import given
from hypothesis import strategies as st


def examples():
    drawn = []
    given(st.lists(st.integers(123_000, 124_000), min_size=5, max_size=5))(lambda numbers: drawn.append(numbers))()
    return drawn


def test_the_examples_of_a_property_do_not_depend_on_what_was_imported_before(tmp_path, monkeypatch):
    before = examples()
    module = ModuleType("imported_later")
    module.__file__ = str(tmp_path / "imported_later.py")
    (tmp_path / "imported_later.py").write_text("SIZE = 123_456\n")

    monkeypatch.setitem(sys.modules, module.__name__, module)

    assert examples() == before
