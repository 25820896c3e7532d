"""The patterns of one `.gitignore`.

A pattern here matches one path and says nothing of what lies below it, because a walk never enters an
ignored folder. pathspec also matches what lies below, which gives other answers than git after a `!`.
"""

import re
from functools import lru_cache
from itertools import groupby

from wcmatch import glob

_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.CASE | glob.FORCEUNIX


class IgnoreFile:
    def __init__(self, text: str) -> None:
        lines = [line for line in map(_trimmed, text.split("\n")) if line.strip("/!") and not line.startswith("#")]
        # The last line that matches decides, so neighbours that would decide alike can be matched at once.
        self._groups = [
            (not negated, _Patterns([line.removeprefix("!") for line in group]))
            for negated, group in groupby(reversed(lines), lambda line: line.startswith("!"))
        ]

    def verdict(self, path: str, *, is_folder: bool) -> bool | None:
        """Whether it ignores a path, given from its own folder. None if it does not say."""
        for ignores, patterns in self._groups:
            if patterns.match(path, is_folder):
                return ignores
        return None


@lru_cache(maxsize=256)
def parse(text: str) -> IgnoreFile:
    return IgnoreFile(text)


class _Patterns:
    def __init__(self, lines: list[str]) -> None:
        self._for_files = _compile([line for line in lines if not line.endswith("/")])
        self._for_folders = _compile([line.removesuffix("/") for line in lines])

    def match(self, path: str, is_folder: bool) -> bool:
        by_name, by_path = self._for_folders if is_folder else self._for_files
        return bool(by_name.match(path.rpartition("/")[2]) or by_path.match(path))


def _trimmed(line: str) -> str:
    """Trailing spaces count only after a backslash."""
    trimmed = line.rstrip(" ")
    return f"{trimmed} " if trimmed != line and trimmed.endswith("\\") else trimmed


def _compile(patterns: list[str]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Those with no slash match a name at any depth. The rest match the whole path."""
    names = [each for each in patterns if "/" not in each]
    return _either(names), _either([each.removeprefix("/") for each in patterns if "/" in each])


def _either(patterns: list[str]) -> re.Pattern[str]:
    # To git, `a/**` is what lies inside `a`, and not `a` itself.
    globs = [f"{each}/*" if each.endswith("/**") else each for each in patterns if not each.endswith("\\")]
    expressions, _ = glob.translate(globs, flags=_FLAGS, limit=0)
    return re.compile("|".join(expressions) or "(?!)")
