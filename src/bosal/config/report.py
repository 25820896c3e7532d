"""Settings as they may be shown: each with its source, and nothing secret."""

import re
from typing import Any

import msgspec

from bosal.config.layers import Config
from bosal.config.schema import Key, leaves, show_key

DEFAULT = "default"
HIDDEN = "(hidden)"


class Setting(msgspec.Struct, frozen=True):
    key: str
    value: Any
    source: str


def shown(key: Key, value: Any) -> Any:
    if value and (key[-1] == "api_key" or key[-2:-1] == ("headers",)):
        return HIDDEN
    if isinstance(value, str) and key[-1].endswith("_url"):  # A key can ride in either of these parts.
        return re.sub(r"\?.+", f"?{HIDDEN}", re.sub(r"(?<=//)[^/]*@", f"{HIDDEN}@", value))
    return value


def report(config: Config) -> list[Setting]:
    values = leaves(msgspec.to_builtins(config.settings))
    return [Setting(show_key(key), shown(key, value), config.sources.get(key, DEFAULT)) for key, value in values]
