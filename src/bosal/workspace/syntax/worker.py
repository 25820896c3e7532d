"""The program that runs ast-grep: jobs on stdin and answers on stdout, as JSON.

It is a process of its own because the parser holds the interpreter's lock, which would freeze the app from any thread,
and cannot be interrupted. It imports nothing of bosal's, so that it starts quickly.
"""

import json
import re
import sys
from typing import Any

from ast_grep_py import SgNode, SgRoot


def _span(first: SgNode, last: SgNode) -> tuple[int, int]:
    """In characters. A comment takes in the first half of a CRLF, which is left out here."""
    end = last.range().end.index - last.text().endswith("\r")
    return first.range().start.index, end


def _match(node: SgNode, names: set[str]) -> dict[str, Any]:
    parts = {}
    for name in names:
        nodes = node.get_multiple_matches(name) or [each for each in [node.get_match(name)] if each]
        parts[name] = _span(nodes[0], nodes[-1]) if nodes else (0, 0)
    return {"span": _span(node, node), "parts": parts}


def _is_broken(root: SgNode) -> bool:
    return root.find(kind="ERROR") is not None


def _answer(pattern: str | None, grammar: str, text: str) -> dict[str, Any]:
    try:
        root = SgRoot(text, grammar).root()
        nodes = [] if pattern is None else root.find_all(pattern=pattern)
        names = set(re.findall(r"\$([A-Z][A-Z0-9_]*)", pattern or ""))
        return {"matches": [_match(node, names) for node in nodes], "broken": _is_broken(root)}
    except BaseException as error:  # A panic in Rust is no Exception.
        causes = re.split(r"\n +\d+: ", str(error).partition("\n\nStack backtrace")[0])
        return {"error": causes[-1].replace("µ", "$")}


if __name__ == "__main__":
    asked, sources = json.load(sys.stdin.buffer)
    sys.stdout.write(json.dumps([_answer(asked, *source) for source in sources]))
