"""Fuzzy matching that stays quick among a hundred thousand names."""

import re
from collections.abc import Sequence
from itertools import compress, islice

_SHORTLIST = 300


class Index:
    """Among equally good matches the earlier name wins, so put the likelier ones first."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._folded = [name.lower() for name in names]
        self._narrowed: tuple[str, Sequence[int]] = "", range(len(names))
        """A word, and every name that holds its letters in order. Typing on need look at no others."""

    def search(self, query: str, most: int) -> list[int]:
        """Positions of the best matches: whole words first, then the query's letters in order."""
        words = query.lower().split()
        if not words:
            return list(range(min(most, len(self.names))))
        longest, (earlier, among) = max(words, key=len), self._narrowed
        if not words[0].startswith(earlier):
            among = range(len(self.names))
        folded = self._folded if len(among) == len(self.names) else [self._folded[at] for at in among]
        named = zip(among, folded, strict=True)
        whole = (at for at, name in named if longest in name and all(each in name for each in words))
        found = sorted(islice(whole, max(most, _SHORTLIST * 10)), key=lambda at: _rank(self._folded[at], words[-1]))
        if len(found) < most:
            # Possessive, so that each name is scanned once and never backtracked over.
            in_order = re.compile("".join(f"[^{each}]*+{each}" for each in map(re.escape, "".join(words))))
            loose = list(islice(compress(among, map(in_order.match, folded)), _SHORTLIST))
            if len(words) == 1 and len(loose) < _SHORTLIST:
                self._narrowed = words[0], loose
            found += sorted(set(loose) - set(found))
        return found[:most]


def _rank(name: str, word: str) -> tuple[bool, bool]:
    last_part = name.rstrip("/").rpartition("/")[2]
    return not last_part.startswith(word), word not in last_part


def with_folders(files: Sequence[str]) -> list[str]:
    """Files and the folders that hold them, the shallowest first and the hidden ones last."""
    folders = {file[: file.rfind("/") + 1] for file in files}
    folders |= {folder[: at + 1] for folder in folders for at, char in enumerate(folder) if char == "/"}
    return sorted([*files, *(folders - {""})], key=lambda name: (name[0] == ".", name.count("/", 0, -1), name))
