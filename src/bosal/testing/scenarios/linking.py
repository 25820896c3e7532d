"""Linking an ignored folder into the copy, so that nothing in it leads back to the real project.

An editable install names the project's source by its path, and a workspace's packages are links to it. A check
would import those, and never see the model's work. So the folders on the way to such a file are made anew, and all
else is linked.
"""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from bosal.workspace.paths import real

_HOLDS_PATHS = re.compile(r".*\.(pth|egg-link)|_.*editable.*\.py")
_LARGEST = 1 << 20


def link(source: Path, copy: Path, project: Path, top: Path) -> None:
    """`top` is the copy of `project`."""
    leading_back = _leading_back(source, project)
    ways = {folder for each in leading_back for folder in each.parents}

    def make(original: Path, made: Path) -> None:
        if original.is_symlink() and original != source and (target := _target(original)).is_relative_to(project):
            made.symlink_to(top / target.relative_to(project))
        elif original in leading_back:
            made.write_bytes(_mentions(project).sub(lambda _: os.fsencode(top), original.read_bytes()))
            made.chmod(original.stat().st_mode)
        elif original in ways:
            made.mkdir()
            for each in original.iterdir():
                if each.name != "__pycache__":  # Python would write there what it makes of a changed file.
                    make(each, made / each.name)
        else:
            made.symlink_to(original)

    make(source, copy)


def _target(path: Path) -> Path:
    """One step only, since a virtual environment's `python3` must stay a link to the `python` beside it."""
    target = path.parent / os.readlink(path)
    return Path(os.path.normpath(real(target.parent) / target.name))


def _mentions(project: Path) -> re.Pattern[bytes]:
    return re.compile(rb"(?<![\w./-])" + re.escape(os.fsencode(project)) + rb"""(?=[/"'\r\n]|\Z)""")


@cache
def _leading_back(source: Path, project: Path) -> frozenset[Path]:
    return frozenset(_search(source, real(source), project) if source.is_dir() else ())


def _search(folder: Path, linked: Path, project: Path) -> Iterator[Path]:
    with os.scandir(folder) as scan:
        entries = list(scan)
    for entry in entries:
        if entry.is_symlink():
            if (target := _target(Path(entry.path))).is_relative_to(project) and not target.is_relative_to(linked):
                yield Path(entry.path)
        elif entry.is_dir():
            yield from _search(Path(entry.path), linked, project) if os.access(entry, os.R_OK) else ()
        elif folder.name in ("bin", ".bin") or _HOLDS_PATHS.fullmatch(entry.name):
            data = Path(entry.path).read_bytes() if entry.is_file() and entry.stat().st_size < _LARGEST else b""
            if b"\0" not in data and _mentions(project).search(data):
                yield Path(entry.path)
