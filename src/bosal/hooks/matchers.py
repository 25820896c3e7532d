"""A hook's matcher. One for tools is taken as it was meant, since a guard that fits no tool passes everything."""

import re

from bosal.config.rule_readings import plain, unquoted
from bosal.config.rules import kind_of, likely_meant
from bosal.hooks.tools import NAMES, names_of

_LIST = r"[\w\- ,|]+"
_MEANT = {name.lower(): name for name in NAMES.values()} | {
    own: name for own, name in NAMES.items() if own not in names_of(own)
}


def parse(text: str) -> re.Pattern[str] | None:
    """None fits everything. Raises ValueError."""
    if (text := unquoted(plain(text).strip())) in ("", "*"):
        return None
    if re.fullmatch(_LIST, text):
        return re.compile(f"^(?i:{'|'.join(name.strip() for name in re.split('[,|]', text))})$")
    try:
        return re.compile(re.sub(r"\(\?<(?=\w)", "(?P<", text))  # JavaScript names a group without the P.
    except (re.error, OverflowError) as error:
        raise ValueError(f"Not a regular expression: {error}") from error


def for_tools(text: str) -> tuple[re.Pattern[str] | None, str]:
    """Also gives the permission rule, if it is written as one. Raises ValueError."""
    text = unquoted(plain(text).strip())
    if re.fullmatch(_LIST, text):
        return re.compile(f"^(?i:{'|'.join(map(_named, re.split('[ ,|]+', text)))})$"), ""
    if (rule := re.fullmatch(r"(\w+)\([^()]+\)", text)) and rule[1] in NAMES.values() and "|" not in text:
        return parse(rule[1]), "" if text.endswith("(.*)") else text
    if (matcher := parse(text := re.sub(r"\s*\|\s*", "|", text))) is None:
        return None, ""
    for name in re.findall(r"\b(\w+)\(", text):
        if name in NAMES.values() and not matcher.search(name):
            raise ValueError("It takes the names of tools. Give each rule a hook of its own, as its `if`")
    if any(map(matcher.search, NAMES.values())):
        return matcher, ""
    meant = [f"|^{name}$" for each, name in _MEANT.items() if re.fullmatch(matcher.pattern, each, re.IGNORECASE)]
    return re.compile(matcher.pattern + "".join(meant)), ""


def _named(name: str) -> str:
    if name.lower() in _MEANT:
        return f"{name}|{_MEANT[name.lower()]}"
    if name.startswith("mcp__") and name.count("__") == 1:
        return f"{name}__.*"
    # A name in lower case may be a program's own tool, or one of bosal's that has no other name.
    if name[:1].isupper() and not kind_of(name):
        raise ValueError(f"There is no tool {name}.{likely_meant(name)}".removesuffix("."))
    return name
