"""A Jupyter notebook as its cells' text, and an edit of that text put back into the notebook. No I/O."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Literal

import msgspec

from bosal.core.errors import ToolError
from bosal.core.messages import Json
from bosal.core.text import clean

HOW_TO_EDIT = "Change cells by quoting this text. A line [Cell new: code] or [Cell new: markdown] starts a new cell."
_HEADING = re.compile(r"(?m)^\[Cell (\d{1,9}|new): (code|markdown|raw)\]\r?$\n?")
_OUTPUT = re.compile(r"(?m)^\[Output\]\r?$")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_OUTPUT_LINES = 20
_OUTPUT_WIDTH = 300

Mask = Callable[[str], str]


class _Cell(msgspec.Struct):
    cell_type: Literal["code", "markdown", "raw"]
    source: str | list[str]


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


def is_named(name: str) -> bool:
    return name.lower().endswith(".ipynb")


def parse(text: str) -> Json:
    """Raises ValueError."""
    try:
        notebook: Json = json.loads(text)  # Jupyter writes NaN, which msgspec's parser refuses.
    except RecursionError as error:
        raise ValueError(str(error)) from None
    msgspec.convert(notebook, _Notebook)
    return notebook


def _with_cells(name: str, text: str) -> Json | None:
    """None for what is better read and mended as the JSON that it is."""
    if is_named(name) and clean(text) == text:
        with suppress(ValueError):
            notebook = parse(text)
            sources = (_joined(cell["source"]) for cell in notebook["cells"])
            if notebook["cells"] and not any(_HEADING.search(each) or _OUTPUT.search(each) for each in sources):
                return notebook
    return None


def view(name: str, text: str, mask: Mask) -> str | None:
    """None unless it is a notebook. `mask` is for outputs, before they are cut."""
    notebook = _with_cells(name, text)
    return _view(notebook, mask) if notebook else None


def _view(notebook: Json, mask: Mask) -> str:
    rows = []
    for number, cell in enumerate(notebook["cells"], 1):
        rows += [f"[Cell {number}: {cell['cell_type']}]", _joined(cell["source"])]
        outputs = cell.get("outputs")
        said = "\n".join(part for each in outputs for part in _said(each)) if isinstance(outputs, list) else ""
        if lines := mask(_COLOUR.sub("", said)).splitlines():
            rows += ["[Output]", *(f"> {line}" for line in _shortened(lines))]
    return "\n".join(rows) + "\n"


def _joined(value: Any) -> str:
    return "".join(map(str, value)) if isinstance(value, list) else str(value)


def _said(output: Any) -> Iterator[str]:
    match output:
        case {"text": text}:
            yield _joined(text).rstrip("\n")
        case {"traceback": [_, *_] as lines}:
            yield from map(str, lines)
        case {"ename": name, "evalue": value}:
            yield f"{name}: {value}"
        case {"data": dict(data)}:
            text = next((data[kind] for kind in ("text/markdown", "text/plain") if kind in data), None)
            yield from [] if text is None else [_joined(text).rstrip("\n")]
            yield from (f"[{kind}, not shown]" for kind in data if text is None or kind.startswith("image/"))


def _shortened(lines: list[str]) -> list[str]:
    if (extra := len(lines) - _OUTPUT_LINES) > 1:
        lines = [*lines[: _OUTPUT_LINES // 2], f"[{extra:,} lines left out]", *lines[-_OUTPUT_LINES // 2 :]]
    return [line[:_OUTPUT_WIDTH] + "…" * (len(line) > _OUTPUT_WIDTH) for line in lines]


def edited(name: str, text: str, change: Callable[[str], str], mask: Mask, quoted: str = "") -> str:
    """A file's text after `change`, which raises ToolError if it does not fit. So does this.

    In a notebook, it is tried on the cells as `view` shows them. Only what does not fit there, such as a change to
    the metadata, is made to the JSON. `quoted` is what the change looks for.
    """
    if not (notebook := _with_cells(name, text)):
        return change(text)
    whole = _view(notebook, mask)
    # An output often repeats its cell's words, and must not make them ambiguous. The line numbers stay the same.
    sources = re.sub(r"(?m)(?<=^\[Output\]\n)(?:> .*\n)+", lambda output: ">\n" * output[0].count("\n"), whole)
    misses = []
    for before in (sources, whole):
        try:
            after = change(before)
        except ToolError as miss:
            misses.append(miss)
        else:
            return _written_like(text, notebook | {"cells": _cells(notebook, before, after)})
    if not (quoted and quoted in whole):
        with suppress(ToolError):
            return change(text)
    raise misses[0]


def _sections(shown: str) -> Iterator[tuple[str, str, str, str]]:
    """Each cell's number, type, source and output."""
    above, *pieces = _HEADING.split(shown)
    if above.strip():
        raise _refusal("text would be left above the first cell")
    for number, kind, body in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        source, *output = _OUTPUT.split(body, maxsplit=1)
        yield number, kind, source.removesuffix("\n"), "".join(output).replace("\r", "").strip()


def _cells(notebook: Json, before: str, after: str) -> list[Json]:
    old = {section[0]: (cell, section) for cell, section in zip(notebook["cells"], _sections(before), strict=True)}
    cells: list[Json] = []
    for number, kind, source, output in _sections(after):
        if number != "new" and number not in old:
            raise _refusal(f"{number} is not a cell's number, or is there twice. Do not renumber cells")
        cell, (_, old_kind, old_source, old_output) = old.pop(number, None) or (_new(notebook, cells), ("",) * 4)
        if output not in ("", old_output):
            raise _refusal("an output can be removed whole, but not changed or moved. Only running its cell does that")
        cell = cell | {"cell_type": kind}
        if source != old_source:
            cell["source"] = source if isinstance(cell["source"], str) else re.findall(r".*\n|.+", source)
        if kind != old_kind or output != old_output:
            cell = {key: value for key, value in cell.items() if key not in ("execution_count", "outputs")}
            if kind == "code":
                cell.pop("attachments", None)
                cell |= {"execution_count": None, "outputs": []}
            cell = dict(sorted(cell.items()))
        cells.append(cell)
    return cells


def _new(notebook: Json, placed: list[Json]) -> Json:
    """Cells have ids from version 4.5 on. They are not random, so that a change is the one that was approved."""
    taken = [cell.get("id") for cell in (*notebook["cells"], *placed)]
    number = len(taken)
    while f"cell-{number}" in taken:
        number += 1
    return {"metadata": {}, "source": []} | ({"id": f"cell-{number}"} if any(taken) else {})


def _refusal(problem: str) -> ToolError:
    return ToolError(f"Nothing was written: {problem}. {HOW_TO_EDIT}")


def _written_like(text: str, notebook: Json) -> str:
    """In the file's own layout, so that its diff shows only the change."""
    indent = re.match(r"\s*\{\r?\n([ \t]*)", text)
    separators = None if indent or '"cells": ' in text else (",", ":")
    escapes = text.isascii() and bool(re.search(r"(?<!\\)\\u(?!00[0-7])", text))
    written = json.dumps(notebook, indent=indent[1] if indent else None, separators=separators, ensure_ascii=escapes)
    written = written.encode(errors="backslashreplace").decode()  # Half of a surrogate pair can only be escaped.
    return written.replace("\n", "\r\n" if "\r\n" in text else "\n") + text[len(text.rstrip()) :]
