"""Every request repeats every earlier reply, and working each out afresh would make a step slower than the last."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import ref

from bosal.core.entries import Reply
from bosal.providers.dialects.base import Route

T = TypeVar("T")


def once_per_reply(encode: Callable[[Route, Reply], T]) -> Callable[[Route, Reply], T]:
    """What it returns is shared between requests, so it must not be changed. It is dropped with its reply."""
    made: dict[int, tuple[Route, T, ref[Reply]]] = {}

    @wraps(encode)
    def remembered(route: Route, reply: Reply) -> T:
        key = id(reply)
        if key not in made or made[key][0] is not route:
            made[key] = route, encode(route, reply), ref(reply, lambda _: made.pop(key, None))
        return made[key][1]

    return remembered
