"""The Markdown pages of the repository, and their links."""

import re
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
JOURNEYS = sorted((ROOT / "journeys").glob("*.md"))
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")), *JOURNEYS, *(ROOT / "skills").rglob("*.md")]


def name_of(page):
    return str(page.relative_to(ROOT) if page.is_relative_to(ROOT) else page.name)


@cache
def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8-sig"))


def anchors_of(page):
    """As GitHub makes them."""
    tokens, seen = tokens_of(page), Counter()
    for heading in (tokens[at + 1] for at, token in enumerate(tokens) if token.type == "heading_open"):
        text = "".join(child.content for child in heading.children if child.type in ("text", "code_inline"))
        slug = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
        yield f"{slug}-{seen[slug]}" if seen[slug] else slug
        seen[slug] += 1


def links_of(page):
    """The line, file and anchor of each link or image that stays in the repository."""
    for token in (token for token in tokens_of(page) if token.type == "inline"):
        line = token.map[0] + 1
        for child in token.children:
            line += child.type in ("softbreak", "hardbreak")
            if (address := child.attrGet("href") or child.attrGet("src")) and not (url := urlsplit(address)).scheme:
                yield line, (page.parent / unquote(url.path)).resolve() if url.path else page, unquote(url.fragment)


def broken_links(page):
    for line, target, anchor in links_of(page):
        if not target.exists():
            yield f"{name_of(page)}:{line}: There is no {name_of(target)}."
        elif anchor and target.suffix == ".md" and anchor not in anchors_of(target):
            yield f"{name_of(page)}:{line}: {name_of(target)} has no heading #{anchor}."
