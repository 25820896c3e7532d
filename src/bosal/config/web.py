"""The settings of the web tools."""

from msgspec import Struct


class WebSettings(Struct, frozen=True):
    pass
