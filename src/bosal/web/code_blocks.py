"""The code in a `<pre>`, without what highlighters put around and into it."""

import re
from functools import cache
from itertools import islice

from bs4 import Tag

_GUTTER = re.compile(r"(?i)line-?_?(nos?|nums?|numbers?)\b|gutter|\blnt?\b")
_LANGUAGE = re.compile(
    r"(?:\b(?:language|lang|highlight(?:-source)?)-|\bbrush: ?|\bsourceCode (?!sourceCode))([\w+#.]+)"
)
_NO_LANGUAGE = ("default", "none", "plaintext", "text")
_WRAPPERS = 7
"""How far above a block its language may be named. A table for line numbers puts that many elements between."""


def classes(element: Tag) -> str:
    return " ".join(element.get_attribute_list("class"))


def is_gutter(element: Tag) -> bool:
    """Such a class also marks the code to be numbered, so it must hold only numbers, and stand beside a block."""
    if not _GUTTER.search(classes(element)) or not re.fullmatch(r"[\d\s]*", element.get_text()):
        return False
    is_block = element.name in ("pre", "code") or element.find("pre")
    return not is_block or element.name == "td" or bool(element.find_parent("td"))


def fenced(pre: Tag) -> str:
    code = _text(pre)
    if isinstance(first := next(iter(pre.children), None), str) and first.startswith("\n"):
        code = code[1:]  # HTML ignores a newline straight after the tag.
    if not code.strip():
        return ""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    code = code.removesuffix("\n")
    return f"{fence}{_language(pre)}\n{code}\n{fence}"


def _text(element: Tag) -> str:
    text = ""
    for child in element.children:
        if not isinstance(child, Tag):
            text += str(child)
        elif child.name == "br":
            text += "\n"
        elif child.name in ("div", "tr", "li", "p"):
            # Some highlighters make each line a block, with or without a newline of its own.
            line, following = _text(child), child.next_sibling
            begun = not text or text.endswith("\n")
            ended = line.endswith("\n") or (isinstance(following, str) and following.startswith("\n"))
            text += ("" if begun else "\n") + line + ("" if ended else "\n")
        elif not _is_line_link(child):
            text += _text(child)
    return text


def _is_line_link(element: Tag) -> bool:
    number = element.get_text().strip() if element.name == "a" else ""
    return number.isdigit() and bool(re.fullmatch(rf"#(.*\D)?{number}", str(element.get("href"))))


def _language(pre: Tag) -> str:
    for element in (*pre.find_all("code", limit=1), pre, *islice(pre.parents, _WRAPPERS)):
        if element.name in ("main", "article", "body", "html"):  # There, `lang-en` is the prose's.
            break
        attribute = str(element.get("data-language") or element.get("data-lang") or "")
        if named := re.match(r"([\w+#.]+)", attribute) or _LANGUAGE.search(classes(element)):
            language = named[1].lower()
            return "" if language in _NO_LANGUAGE else language
    bare = " ".join(map(classes, (*pre.find_all("code", limit=1), pre))).split()
    return next((name for name in bare if name in _known_languages()), "")


@cache
def _known_languages() -> set[str]:
    from pygments.lexers import get_all_lexers

    return {alias for _, aliases, *_ in get_all_lexers(plugins=False) for alias in aliases} - set(_NO_LANGUAGE)
