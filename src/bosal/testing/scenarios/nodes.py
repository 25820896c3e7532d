"""YAML, read by what each place expects and never by what a word looks like.

YAML would turn `no` into false and `1.10` into 1.1, and keep only the last of two equal keys. So the parser is
asked for its nodes alone: text stays as it was written, and every value knows its line.
"""

import json
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import yaml

from bosal.config.files import text_of
from bosal.core.errors import UsageError
from bosal.core.text import clean, nearest

T = TypeVar("T")
_QUOTE = "If it is text, put it in quotes."
_NOT_A_COMMENT = re.compile(r"[ \t]+#[^\s#]")
_NOT_A_SPACE = re.compile(r"(?:\A|[:-])[^\S \t\n]|[^\S \t\n](?:\Z|#)")
"""Where a no-break space stands for a plain one, and so turns YAML's syntax into text."""
_ANCHOR = re.compile(r"&([\w-]+)")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_LITERALS = {"true": True, "false": False, "null": None}
_DEEPEST = 50


class Mistake(UsageError):
    """Something wrong in a file. The message starts with the file and the line."""


class Value:
    def __init__(self, node: yaml.Node, source: str, path: Path, name: str, depth: int = 0) -> None:
        self.name = name
        """What to call it in a message."""
        self.line: int = node.start_mark.line + 1
        self._node, self._source, self._path, self._depth = node, source, path, depth
        if depth > _DEEPEST:
            self.fail("This is nested too deeply, or contains itself.")
        if source.startswith("!", node.start_mark.index) and not self.is_mapping:
            self.fail(f"YAML takes a word that starts with ! for a tag. {_QUOTE}")
        if (anchor := _ANCHOR.match(source, node.start_mark.index)) and f"*{anchor[1]}" not in source:
            self.fail(f"YAML takes a word that starts with & for an anchor, and nothing uses this one. {_QUOTE}")
        if self._is_plain and not self.is_empty and _NOT_A_COMMENT.match(source, node.end_mark.index):
            self.fail(f"YAML takes everything from the # for a comment. {_QUOTE} If it is one, put a space after #.")
        if self._is_plain and _NOT_A_SPACE.search(node.value):
            self.fail(f"This has a no-break space, which YAML takes for a letter. Use a plain one. {_QUOTE}")

    def fail(self, problem: str) -> NoReturn:
        raise Mistake(f"{self._path}:{self.line}: {problem}")

    @property
    def is_mapping(self) -> bool:
        return isinstance(self._node, yaml.MappingNode)

    @property
    def is_list(self) -> bool:
        return isinstance(self._node, yaml.SequenceNode)

    @property
    def _is_plain(self) -> bool:
        return isinstance(self._node, yaml.ScalarNode) and not self._node.style

    @property
    def is_empty(self) -> bool:
        return self._is_plain and not self._node.value

    @property
    def is_null(self) -> bool:
        return self._is_plain and self._node.value == "null"

    def text(self) -> str:
        if self.is_mapping or self.is_list:
            self.fail(f"{self.name} must be text, but YAML reads a {'list' if self.is_list else 'mapping'}. {_QUOTE}")
        if self.is_empty:
            self.fail(f'{self.name} has no value. Write "" for empty text; and put quotes around text with a comma.')
        return clean(self._node.value)

    def words(self) -> str:
        """Text that would mean nothing if it were blank."""
        if not (text := self.text()).strip():
            self.fail(f"{self.name} must not be blank.")
        return text

    def command(self) -> str:
        """YAML joins lines with spaces, except after `|`, and two commands would then pass as one."""
        written = self._source[self._node.start_mark.index : self._node.end_mark.index]
        if "\n" in written and not written.startswith("|"):
            self.fail("YAML would join these lines into one. Start each with `- `, or put `|` after the colon.")
        return self.words()

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line of a text, with its number in the file."""
        is_block = self._source.startswith("|", self._node.start_mark.index)
        return enumerate((self.text() if is_block else self.command()).split("\n"), self.line + is_block)

    def choice(self, choices: Collection[T]) -> T:
        written, known = self.text(), {str(each): each for each in choices}
        if (folded := written.strip().lower()) not in known:
            self.fail(f"{self.name} must be one of {', '.join(known)}, not {written!r}.{nearest(folded, [*known])}")
        return known[folded]

    def number(self, least: float = 0, most: float = 1e12) -> float:
        if not _NUMBER.fullmatch(written := self.text()) or not least <= float(written) <= most:
            within = f"from {least:g} to {most:g}" if most < 1e12 else f"of {least:g} or more"
            self.fail(f"{self.name} must be a number {within}, not {written!r}.")
        return float(written)

    def whole(self, least: int = 0, most: float = 1e12) -> int:
        if not (number := self.number(least, most)).is_integer():
            self.fail(f"{self.name} must be a whole number.")
        return int(number)

    def items(self, name: str = "") -> list["Value"]:
        """One value alone is a list of one."""
        return [self._child(each, name or self.name) for each in (self._node.value if self.is_list else [self._node])]

    def each(self, read: Callable[["Value"], T]) -> tuple[T, ...]:
        return tuple(map(read, self.items()))

    def pairs(self) -> Iterator[tuple["Value", "Value"]]:
        if not self.is_mapping:
            self.fail(f"{self.name} must be a mapping, such as {{key: value}}.")
        lines: dict[str, int] = {}
        for key_node, node in self._node.value:
            key = self._child(key_node, "A key")
            if (name := key.text()) in lines:
                key.fail(f"{name} is there twice; the first is on line {lines[name]}.")
            if name == "<<":
                key.fail("YAML's merge key, <<, is not supported.")
            lines[name] = key.line
            yield key, self._child(node, name)

    def fields(self, *known: str, needs: Collection[str] = ()) -> dict[str, "Value"]:
        """Letter case and hyphens are forgiven."""
        found: dict[str, Value] = {}
        for key, value in self.pairs():
            if (name := key.text().strip().lower().replace("-", "_")) not in known:
                hint = nearest(name, [*known]) or (" Put quotes around text with a comma." if value.is_empty else "")
                key.fail(f"{self.name} has no key {key.text()!r}.{hint} It takes: {', '.join(known)}.")
            if found.setdefault(name, value) is not value:
                key.fail(f"{name} is there twice.")
        if lacking := [name for name in needs if name not in found]:
            self.fail(f"{self.name} needs `{lacking[0]}`.")
        return found

    def json(self) -> Any:
        """For a place that takes anything. A word is a number only if JSON would write it just so."""
        if self.is_mapping:
            return {key.text(): value.json() for key, value in self.pairs()}
        if self.is_list:
            return [each.json() for each in self.items()]
        text = self.text()
        if self._is_plain and _NUMBER.fullmatch(text):
            with suppress(ValueError):
                return number if json.dumps(number := json.loads(text)) == text else text
        return _LITERALS.get(text, text) if self._is_plain else text

    def _child(self, node: yaml.Node, name: str) -> "Value":
        return Value(node, self._source, self._path, name, self._depth + 1)


def read_source(file: Path) -> str:
    if (source := text_of(file)) is None:
        raise UsageError(f"There is no file {file}.")
    return source


def documents(source: str, path: Path, name: str) -> list[Value]:
    """Those that are not empty."""
    source = re.sub(r"\r\n?", "\n", source.removeprefix("\ufeff"))
    try:
        found = [Value(node, source, path, name) for node in yaml.compose_all(source, yaml.BaseLoader)]
    except yaml.MarkedYAMLError as error:
        raise Mistake(_explained(error, source, path)) from error
    except yaml.reader.ReaderError as error:
        line = source.count("\n", 0, error.position) + 1
        cure = 'Take them out, or write one as "\\x1b", in quotes.'
        raise Mistake(f"{path}:{line}: YAML allows no control characters, such as colour codes. {cure}") from error
    except (RecursionError, ValueError) as error:
        raise Mistake(f"{path}:1: This is not valid YAML: {error}.") from error
    return [each for each in found if not each.is_empty]


def _explained(error: yaml.MarkedYAMLError, source: str, path: Path) -> str:
    # A quote or a bracket that is never closed is noticed far from where it opens.
    unclosed = any(word in (error.context or "") for word in ("quoted", "flow", "simple key"))
    mark = (error.context_mark if unclosed else None) or error.problem_mark
    number = mark.line if mark else 0
    line = "".join(source.split("\n")[number : number + 1])
    if "\t" in line:
        hint = "Use spaces, not tabs."
    elif source.lstrip().startswith("```"):
        hint = "Take out the lines with ```."
    elif "\xa0" in "".join(source.split("\n")[max(0, number - 1) : number + 1]):
        hint = "This line or the one above has a no-break space. Use a plain one."
    elif set(line) & set("“”‘’"):
        hint = "Use straight quotes."
    else:
        hint = "Check the indentation, and put quotes around text that has any of : ? # , { } [ ] * or `."
    return f"{path}:{number + 1}: This is not valid YAML: {error.problem}. {hint}"
