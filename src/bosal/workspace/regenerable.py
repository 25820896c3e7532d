"""Folders that a tool makes again, which need no copy and no search."""

import os
from collections.abc import Container

_NAMES = {
    "node_modules", "bower_components", "__pycache__", "__pypackages__", ".tox", ".nox", ".eggs", ".mypy_cache",
    ".pytest_cache", ".ruff_cache", ".hypothesis", ".next", ".nuxt", ".svelte-kit", ".angular", ".turbo",
    ".parcel-cache", ".gradle", ".dart_tool", ".stack-work", ".zig-cache", "dist-newstyle", "DerivedData", "Pods",
}  # fmt: skip
MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg", "conda-meta")


def is_regenerable(path: str, names: Container[str]) -> bool:
    """`names` are those of the things in the folder."""
    return os.path.basename(path) in _NAMES or any(marker in names for marker in MARKERS)
