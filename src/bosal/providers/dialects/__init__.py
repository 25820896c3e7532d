"""Wire formats. A dialect turns a request into JSON and events into a reply, and does no I/O."""

from importlib import import_module
from typing import cast

from bosal.config.providers import DialectName
from bosal.providers.dialects.base import Dialect


def dialect(name: DialectName) -> Dialect:
    return cast(Dialect, import_module(f"{__name__}.{name}"))
