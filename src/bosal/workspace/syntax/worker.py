"""The program that runs ast-grep: jobs on stdin and answers on stdout, as JSON.

It is a process of its own because the parser holds the interpreter's lock, which would freeze the app from any thread,
and cannot be interrupted. It imports nothing of bosal's, so that it starts quickly.

ast-grep matches a whole node even where the pattern spells out only part of it: `if $A: $$$B` takes in an `else`, and
`def` an `async`. A rewrite would drop those, so each match is narrowed to what the pattern has.
"""

import json
import re
import sys
from typing import Any

from ast_grep_py import SgNode, SgRoot

Span = tuple[int, int]
_STAND_IN = re.compile(r"(ONE|ANY)__(\w*)")
_ANY = re.compile(r"ANY__(\w*)")
# Alone, a call in these reads as a declaration or a conversion, and matches nothing.
_AROUND_A_CALL = {"c": "void f() { %s; }", "cpp": "void f() { %s; }", "go": "func f() { %s }"}
_CALL = re.compile(r"(?s)[\w$.:>-]+\(.*\)")


class _Pattern:
    def __init__(self, text: str, grammar: str) -> None:
        self.rule: Any = text
        if grammar in _AROUND_A_CALL and _CALL.fullmatch(text):
            self.rule = {"context": _AROUND_A_CALL[grammar] % text, "selector": "call_expression"}
        self._names = set(re.findall(r"\$([A-Z][A-Z0-9_]*)", text))
        code = re.sub(r"\$(?=[A-Z_])", "ONE__", text.replace("$$$", "ANY__"))
        self._tree = SgRoot(code, grammar).root()

    def describe(self, node: SgNode) -> dict[str, Any]:
        parts = {}
        for name in self._names:
            nodes = node.get_multiple_matches(name) or [each for each in [node.get_match(name)] if each]
            parts[name] = (_start(nodes[0]), _end(nodes[-1])) if nodes else (0, 0)
        shape = None if node.kind() == "ERROR" else self._tree.find(kind=node.kind())
        if shape is None or shape.text() != self._tree.text():
            return {"span": (_start(node), _end(node)), "parts": parts}
        return {"span": (_first_spelt(shape, node), _last_spelt(shape, node, parts)), "parts": parts}


def _start(node: SgNode) -> int:
    return node.range().start.index


def _end(node: SgNode) -> int:
    """A comment takes in the first half of a CRLF, which is left out here."""
    return node.range().end.index - node.text().endswith("\r")


def _first_spelt(shape: SgNode, node: SgNode) -> int:
    """Past any keywords before the one that the pattern starts with."""
    first = shape.child(0)
    for child in node.children() if first and not first.is_named() else ():
        if first and child.kind() == first.kind():
            return _start(child)
    return _start(node)


def _last_spelt(shape: SgNode, node: SgNode, parts: dict[str, Span]) -> int:
    """Where the counterpart of the pattern's last token ends."""
    if not (spelt := shape.children()) or _STAND_IN.fullmatch(shape.text()):
        return _end(node)
    last, found = spelt[-1], [each for each in node.children() if "comment" not in each.kind()]
    if (variable := _STAND_IN.fullmatch(last.text())) and parts.get(variable[2], (0, 0))[1]:
        return parts[variable[2]][1]
    # The counterpart is found by counting on from the last `$$$`, which stands for any number of children.
    many = [(at, each[1]) for at, child in enumerate(spelt[:-1]) if (each := _ANY.fullmatch(child.text()))]
    place, name = many[-1] if many else (-1, "")
    taken = parts.get(name, (0, 0))[1]
    if many and not taken:
        return _end(node)
    later = [each for each in found if _start(each) >= taken]
    twin = next((each for each in later[len(spelt) - place - 2 :] if each.kind() == last.kind()), None)
    return _last_spelt(last, twin, parts) if twin else _end(node)


def _is_broken(root: SgNode) -> bool:
    """The parser marks what it cannot place as an error, and stands in for what is missing with an empty node."""
    missing = (each for each in root.find_all(regex="^$") if not each.is_named() or each.kind() == "block")
    return root.find(kind="ERROR") is not None or next(missing, None) is not None


def answer(asked: str | None, grammar: str, text: str) -> dict[str, Any]:
    try:
        root = SgRoot(text, grammar).root()
        if asked is None:
            return {"broken": _is_broken(root)}
        pattern = _Pattern(asked, grammar)
        matches = [pattern.describe(node) for node in root.find_all(pattern=pattern.rule)]
        return {"matches": matches, "broken": bool(matches) and _is_broken(root)}
    except BaseException as error:  # A panic in Rust is no Exception.
        causes = re.split(r"\n +\d+: ", str(error).partition("\n\nStack backtrace")[0])
        return {"error": causes[-1].replace("µ", "$")}


if __name__ == "__main__":
    wanted, sources = json.load(sys.stdin.buffer)
    sys.stdout.write(json.dumps([answer(wanted, *source) for source in sources]))
