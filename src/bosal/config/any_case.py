"""Finding a file whose name was typed in another letter case, as a Mac or Windows lets it be."""

import os
from pathlib import Path


def any_case(path: Path) -> Path:
    """The path itself, unless it is missing and its folder has that name in another case."""
    if os.path.lexists(path):
        return path
    return next((path.with_name(name) for name in names_in(path.parent) if name.lower() == path.name.lower()), path)


def names_in(folder: Path) -> list[str]:
    """In order, and none if it cannot be listed."""
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []
