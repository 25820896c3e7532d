"""A page as Markdown: its content, without what surrounds it."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag
from markdownify import ATX, MarkdownConverter

from bosal.web import tree

_UNREAD = {"script", "style", "template", "svg", "canvas", "iframe", "nav", "select", "textarea", "dialog"}
_UNREAD_ROLES = {"navigation", "banner", "contentinfo", "search"}
_PERMALINKS = {"¶", "#", "§", "🔗", "\u200b", "\uf0c1"}
_HOLD_BLOCKS = {"[document]", "main", "article", "body", "html", "li", "ul", "ol", "blockquote"}
_TABLE_PARTS = ["thead", "tbody", "tfoot", "tr", "td", "th"]
# markdownify would run these into their neighbours, or indent them in a way that few readers of Markdown know.
_PLAIN_BLOCKS = ["header", "footer", "aside", "figure", "details", "summary", "form", "address", "dd"]
_GUTTER = re.compile(r"(?i)line-?_?(nos?|nums?|numbers?)\b|gutter|\blnt?\b")
_LANGUAGE = re.compile(
    r"(?:\b(?:language|lang|highlight(?:-source)?)-|\bbrush: ?|\bsourceCode (?!sourceCode))([\w+#.]+)"
)
_NO_LANGUAGE = ("default", "none", "plaintext", "text")
_WRAPPERS = 7
"""How far above a block its language may be named. A table for line numbers puts that many elements between."""


def to_markdown(html: str, url: str, checkpoint: Callable[[], None] = lambda: None) -> str:
    """`checkpoint` is called often, and may raise to stop the work."""
    soup = tree.parse(html, checkpoint)
    base = _absolute(url, str(tag["href"])) if (tag := soup.find("base", href=True)) else ""
    _prune(soup, checkpoint)
    titles = [each.extract() for each in soup.find_all("title")]
    content = _content(soup)
    _make_room_for_blocks(content, checkpoint)
    text = _Converter(base or url, checkpoint).process_tag(content, parent_tags=set()).strip()
    title = " ".join(titles[0].get_text().split()) if titles and text and not content.find("h1") else ""
    return f"# {title}\n\n{text}" if title else text


def _prune(parent: Tag, checkpoint: Callable[[], None]) -> None:
    checkpoint()
    for element in [child for child in parent.children if isinstance(child, Tag)]:
        if _is_unread(element):
            element.extract()
        else:
            _prune(element, checkpoint)


def _is_unread(element: Tag) -> bool:
    match element.name:
        case "a" if element.get_text().strip() in _PERMALINKS:
            return str(element.get("href")).startswith("#") and not element.find_parent("pre")
        case "button":  # A heading that folds has all its text in one.
            heading = element.find_parent(re.compile(r"h\d"))
            return not heading or heading.get_text().strip() != element.get_text().strip()
        case "footer":
            return not element.find_parent(["article", "blockquote", "main"])
    return element.name in _UNREAD or element.get("role") in _UNREAD_ROLES or _is_gutter(element)


def _content(soup: BeautifulSoup) -> Tag:
    marked = [each for each in soup.find_all("main") or soup.find_all(role="main") if each.get_text().strip()]
    return marked[0] if len(marked) == 1 else soup


def _make_room_for_blocks(content: Tag, checkpoint: Callable[[], None]) -> None:
    """Markdown's tables, links and headings hold one line, so those with code or a table in them become plain."""
    for block in content.find_all(["pre", "table"]):
        checkpoint()
        for parent in [] if block.find_parent("pre") else block.parents:
            for part in parent.find_all(_TABLE_PARTS) if parent.name == "table" else ():
                if part.find_parent("table") is parent:
                    part.name = "div"
            if parent.name not in (*_HOLD_BLOCKS, *_TABLE_PARTS):
                parent.name = "div"
    for element in content.find_all(_PLAIN_BLOCKS):
        element.name = "div"


def _absolute(base: str, link: str) -> str:
    """Empty for what cannot be followed, such as a script or inline data."""
    with suppress(ValueError):
        if (url := urljoin(base, link.strip())).lower().startswith(("http://", "https://", "mailto:")):
            return re.sub(r"[ ()<>]", lambda char: f"%{ord(char[0]):X}", url)
    return ""


class _Converter(MarkdownConverter):
    """The library's type stubs leave out the methods that a subclass overrides."""

    def __init__(self, base: str, checkpoint: Callable[[], None]) -> None:
        # A model reads the source, in which `snake\_case` would be another name.
        super().__init__(
            heading_style=ATX, bullets="-", escape_underscores=False, escape_asterisks=False, table_infer_header=True
        )
        self._base = base
        self._checkpoint = checkpoint

    def process_tag(self, node: Tag, parent_tags: Any = None) -> str:
        self._checkpoint()
        if node.name == "pre":
            return f"\n\n{_fenced(node)}\n\n"
        for name in {"colspan", "start"} & node.attrs.keys():
            if not re.fullmatch("[0-9]{1,9}", str(node[name])):  # The library would raise on a digit such as ².
                del node[name]
        if node.name in ("a", "img", "video", "source"):
            node.attrs.pop("title", None)
            for name in {"href", "src", "poster"} & node.attrs.keys():
                node[name] = _absolute(self._base, str(node[name]))
        if node.name == "img" and not (node.get("src") and node.get("alt")):
            return str(node.get("alt", ""))
        return str(super().process_tag(node, parent_tags))  # type: ignore[misc]

    def convert_td(self, el: Tag, text: str, parent_tags: Any) -> str:
        return str(super().convert_td(el, text.replace("|", "\\|"), parent_tags))  # type: ignore[misc]

    convert_th = convert_td


def _classes(element: Tag) -> str:
    return " ".join(element.get_attribute_list("class"))


def _is_gutter(element: Tag) -> bool:
    """Such a class also marks the code to be numbered, so it must hold only numbers, and stand beside a block."""
    if not _GUTTER.search(_classes(element)) or not re.fullmatch(r"[\d\s]*", element.get_text()):
        return False
    is_block = element.name in ("pre", "code") or element.find("pre")
    return not is_block or element.name == "td" or bool(element.find_parent("td"))


def _fenced(pre: Tag) -> str:
    """The code in it, without what highlighters put around and into it."""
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
        if named := re.match(r"([\w+#.]+)", attribute) or _LANGUAGE.search(_classes(element)):
            language = named[1].lower()
            return "" if language in _NO_LANGUAGE else language
    bare = " ".join(map(_classes, (*pre.find_all("code", limit=1), pre))).split()
    return next((name for name in bare if name in _known_languages()), "")


@cache
def _known_languages() -> set[str]:
    from pygments.lexers import get_all_lexers

    return {alias for _, aliases, *_ in get_all_lexers(plugins=False) for alias in aliases} - set(_NO_LANGUAGE)
