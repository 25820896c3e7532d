"""The shape of a JSON value, written as a Python one: `{"id": str, "cost": float | None, "tags": [str]}`.

Released JSON may gain a field but never lose one, so an object may hold more than its shape names. A list must have
an item for each shape that is given, since an empty one would pass for anything.
"""

from typing import get_args


def misfits(value, shape, at="$"):
    if isinstance(shape, dict) and isinstance(value, dict):
        for key, inner in shape.items():
            yield from misfits(value[key], inner, f"{at}.{key}") if key in value else [f"{at}.{key} is missing"]
    elif isinstance(shape, list) and isinstance(value, list):
        for inner in shape:
            attempts = [list(misfits(item, inner, f"{at}[{index}]")) for index, item in enumerate(value)]
            # One shape is for every item. Of several, each needs an item that fits it.
            yield from (max if len(shape) == 1 else min)(attempts, key=len, default=[f"{at} is empty"])
    elif not _fits(value, shape):
        yield f"{at} is {value!r}, not {shape.__name__ if isinstance(shape, type) else shape}"


def _fits(value, shape):
    kinds = get_args(shape) or (shape,)
    return shape is object or value == shape or type(value) in kinds or (type(value) is int and float in kinds)
