"""A limit on how deeply outside JSON and TOML may be nested.

A parser's own limit is not enough: it takes hundreds of levels more than the code that then masks, merges or
stores the value by recursion.
"""

from typing import Any, TypeVar

T = TypeVar("T")
DEEPEST = 100
TOO_DEEP = f"it is nested more than {DEEPEST} levels deep"


def shallow(value: T) -> T:
    """The value, or RecursionError, as from a parser."""
    level: list[Any] = [value]
    for _ in range(DEEPEST + 1):
        holders = [each for each in level if isinstance(each, dict | list)]
        if not holders:
            return value
        level = [inner for each in holders for inner in (each.values() if isinstance(each, dict) else each)]
    raise RecursionError(TOO_DEEP)
