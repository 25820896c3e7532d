"""Modules that bosal's libraries import at start-up and hardly ever use. This is only for bosal's own process."""

import sys
from importlib import import_module
from types import ModuleType

# Roots come from the system, most hosts are ASCII, nothing is uploaded as a form, and no archive is made.
RARELY_USED = ("certifi", "idna", "mimetypes", "bz2", "lzma")


class _Deferred(ModuleType):
    """Loads at its first use. Python's own `LazyLoader` would load at the `import` statement."""

    def __getattr__(self, name: str) -> object:
        if name == "__file__":  # `inspect` asks every module for it.
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            sys.modules.pop(self.__name__, None)
        return getattr(import_module(self.__name__), name)


def defer_unused() -> None:
    for name in RARELY_USED:
        sys.modules.setdefault(name, _Deferred(name))
    # httpx imports its own command line, with rich and pygments, wherever click happens to be installed.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
