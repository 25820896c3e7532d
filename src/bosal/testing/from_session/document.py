"""A scenario as YAML that a person can read and change."""

import re
import textwrap
from collections.abc import Sequence

import yaml

from bosal.core.messages import Json
from bosal.core.text import printable

_WIDTH = 120


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    style = "|" if "\n" in text else None
    # YAML would fold these as it does a newline, in any style but double quotes. A bare no-break space is refused.
    if re.search("[\x85\u2028\u2029]" if style else r"[^\S ]", text):
        style = '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _number(dumper: yaml.SafeDumper, number: float) -> yaml.ScalarNode:
    return dumper.represent_scalar("tag:yaml.org,2002:float", f"{number:f}" if "e" in repr(number) else repr(number))


_Dumper.add_representer(str, _text)
_Dumper.add_representer(float, _number)


def as_yaml(scenario: Json, comments: Sequence[str]) -> str:
    """Keys with nothing under them are left out."""
    lines = [line for each in comments for line in textwrap.wrap(printable(each), _WIDTH - 2, subsequent_indent="  ")]
    given = {name: value for name, value in scenario.items() if value or name == "replies"}
    body = yaml.dump(given, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 20)
    return "".join(f"# {line}\n" for line in lines) + body
