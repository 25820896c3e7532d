"""The files, functions and modules that the docs send a reader to exist."""

import pkgutil
import re

import pytest

from tests.support.pages import PAGES, ROOT, name_of

PYTHON_FILE = r"\w[\w-]*(?:/[\w-]+)+\.py"
ANY_PATH = r"\w[\w-]*/(?:[\w-]+/)*(?:[\w-]+\.\w+)?"


def located(path):
    return next((found for top in (ROOT / "src/bosal", ROOT) if (found := top / path).exists()), None)


def missing_from(text, pattern):
    """A page writes a path from the package's or the repository's top, and a function as "`name` in `path`"."""
    for path in re.findall(rf"`({pattern})`", text):
        if not located(path) and not re.search(r"[A-Z]{4}", path):  # Capitals stand for a name of the reader's.
            yield path
    for name, path in re.findall(rf"`([\w.]+)`\s+in\s+`({PYTHON_FILE})`", text):
        source = file.read_text() if (file := located(path)) else ""
        if not all(re.search(rf"(?:def|class) {part}\b|^{part}\b.* = ", source, re.M) for part in name.split(".")):
            yield f"{name} in {path}"


def test_every_source_path_and_function_that_a_page_names_exists():
    # A user's page also names paths in the reader's own project.
    patterns = {page: ANY_PATH if page.parent.name == "dev" else PYTHON_FILE for page in PAGES}

    missing = [(name_of(page), each) for page in PAGES for each in missing_from(page.read_text(), patterns[page])]

    assert missing == []


def test_a_moved_file_and_a_renamed_function_are_found():
    text = "`agent/loop.py`, `gone/`, `agent/gone.py`, `fixtures/NAME.json`, and `gone` in\n`agent/loop.py`."

    assert list(missing_from(text, ANY_PATH)) == ["gone/", "agent/gone.py", "gone in agent/loop.py"]


@pytest.mark.parametrize(
    "name", sorted({name for page in PAGES for name in re.findall(r"`(bosal(?:\.\w+)+)`", page.read_text())})
)
def test_a_python_name_that_a_page_shows_can_be_imported(name):
    assert pkgutil.resolve_name(name)
