"""A list to choose from, the prompt's completions, and fuzzy matching that stays quick among 100,000 names."""

import re
from collections.abc import Sequence
from itertools import compress, islice
from typing import Any, NamedTuple

from bosal.tui.screen.buffer import Buffer
from bosal.view.rows import Row, Span, cells, clipped

_SHORTLIST = 300


class Choice(NamedTuple):
    label: str
    note: str = ""
    value: Any = None


class Menu(NamedTuple):
    choices: Sequence[Choice] = ()
    at: int = 0

    @property
    def chosen(self) -> Choice | None:
        return self.choices[self.at] if self.choices else None

    def after(self, action: str) -> "Menu":
        if action in ("up", "down"):
            return self._replace(at=(self.at + (1 if action == "down" else -1)) % max(1, len(self.choices)))
        by = {"page_up": -8, "page_down": 8, "scroll_up": -1, "scroll_down": 1}.get(action, 0)
        return self._replace(at=max(0, min(self.at + by, len(self.choices) - 1)))

    def rows(self, width: int, height: int, *, active: bool = True) -> list[Row]:
        top = max(0, min(self.at - height // 2, len(self.choices) - height))
        shown = self.choices[top : top + height]
        notes = max((cells(each.note) for each in shown), default=0)
        column = min(max((cells(each.label) for each in shown), default=0), max(width // 2, width - notes - 5))
        rows = []
        for at, choice in enumerate(shown, top):
            current = active and at == self.at
            label = clipped(
                [Span(choice.label, "accent bold" if current else "" if active else "dim")], column if notes else width
            )
            gap = Span(" " * (column - cells(label.text) + 2) if choice.note else "")
            rows.append(
                clipped([Span("› " if current else "  ", "accent"), *label.spans, gap, Span(choice.note, "dim")], width)
            )
        return rows


class Trigger(NamedTuple):
    """A word at the cursor that can be completed."""

    sign: str
    query: str
    start: int


def trigger(buffer: Buffer) -> Trigger | None:
    start = max(0, buffer.cursor - 300)
    match = re.compile(r"(?<!\S)(@)(\S*)\Z|\A(/)([\w.:-]*)\Z").search(buffer.text, start, buffer.cursor)
    if match is None:
        return None
    return Trigger(match[1] or match[3], match[2] or match[4] or "", match.start())


def mention(path: str) -> str:
    return f'@"{path}"' if re.search(r"\s", path) else f"@{path}"


def completed(buffer: Buffer, label: str) -> Buffer:
    found = trigger(buffer)
    if found is None:
        return buffer
    word = mention(label) if found.sign == "@" else label
    return buffer.replaced(found.start, buffer.cursor, word if word.endswith("/") else f"{word} ")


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
