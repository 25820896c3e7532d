"""Writing to a terminal or a pipe that may have gone away."""

import os
import sys
from collections.abc import Sequence
from typing import Any, TextIO

import msgspec

from bosal.core.text import clean, printable


def _write(stream: TextIO, text: str) -> None:
    try:
        stream.write(text)
        stream.flush()
    except OSError:
        # Python would otherwise try again, and complain, as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def show(text: str) -> None:
    """A program gets the text exactly; a terminal gets it with control characters disarmed."""
    _write(sys.stdout, (printable(text) if sys.stdout.isatty() else clean(text)).removesuffix("\n") + "\n")


def show_json(value: Any) -> None:
    text = msgspec.json.encode(value, enc_hook=lambda other: clean(str(other))).decode()
    # These are legal in a JSON string, but some readers split lines at them.
    for char in "\x85\u2028\u2029":
        text = text.replace(char, f"\\u{ord(char):04x}")
    _write(sys.stdout, text + "\n")


def show_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    show("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))


def tell(text: str, end: str = "\n") -> None:
    """Progress and errors, which stay out of the answer."""
    _write(sys.stderr, printable(text) + end)
