"""Take a command line apart with a real bash grammar, so that each part can be judged.

The parse is only ever a reason to skip a question or to refuse. Whatever it cannot vouch for is marked,
and leads to a question.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

_LITERAL = {"word", "number", "raw_string", "string", "string_content", "concatenation", "command_name", '"'}
_PLUMBING = {"program", "list", "pipeline", "subshell", "compound_statement", "negated_command", "comment"}
_PLUMBING |= {"redirected_statement", "file_descriptor", "heredoc_start", "heredoc_end", "heredoc_content"}
_PLUMBING |= {"heredoc_redirect", "heredoc_body", "herestring_redirect", "command_substitution", "simple_expansion"}
_PLUMBING |= {"variable_name", "special_variable_name", "process_substitution", *_LITERAL}
# Where the grammar and bash disagree: a word continued over a line, and spaces that bash takes as letters.
_MISREAD = re.compile(r"(?<![ \t])\\\n|[\r\f\v\0\ufeff]|(?<!\S)\\[ \t]|\n\\")
_ON_ONE_LINE = {"command", "declaration_command", "unset_command", "redirected_statement", "variable_assignments"}
_ON_ONE_LINE |= {"file_redirect", "herestring_redirect"}
_NEGATES_A_GROUP = re.compile(rb"!(?=[ \t]+\{\s)")
_MOST_NEGATIONS = 8  # One within another. Each takes a parse.
_DESCRIPTOR = re.compile(r"\d+|.*\}")
_MOST_NODES = 2_000  # Judging is quadratic in this.
_QUOTED = re.compile(r"""\\(.)|'([^']*)'|"((?:\\.|[^"\\])*)\"""", re.DOTALL)
# What bash expands in ways of its own: variables, braces, character classes, `~+`, and `.*`, which can be `..`.
_EXPANDS = re.compile(r"[$\[]|^[^{]*\{[^{]*(,|\.\.)|\{.*\{|^~[-+\d]|(^|/)\.+[*?][.*?]*(/|$)", re.DOTALL)


class Word(Struct, frozen=True):
    text: str
    literal: bool = True
    """False if its value is only known when it runs. `text` is then its source."""
    glob: bool = False


class Command(Struct, frozen=True):
    words: tuple[Word, ...]
    assignments: tuple[str, ...] = ()

    @property
    def argv(self) -> list[str]:
        return [word.text for word in self.words]


class Script(Struct):
    commands: list[Command] = []
    reads: list[Word] = []
    writes: list[Word] = []
    plain: bool = True
    """It holds only commands, pipes, lists and redirects: no loops, functions, variables or arithmetic."""


@cache
def _parser() -> "Parser":
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))


def parse(source: str) -> Script | None:
    """None if it cannot be parsed with certainty."""
    root, data = _tree(source.encode())
    if root.has_error or root.descendant_count > _MOST_NODES or _MISREAD.search(source):
        return None
    script = Script()
    nodes = [root]
    while nodes:
        node = nodes.pop()
        if _is_misread(node, data):
            return None
        if node.type == "command":
            script.commands.append(_command(node))
        elif node.type == "file_redirect":
            _redirect(node, script)
        elif _hides_a_command(node):
            return None
        elif node.type not in _PLUMBING and not _prefixes_a_command(node):
            script.plain = False
        nodes += reversed(node.named_children)
    return script


def syntax_tree(source: str) -> "Node":
    return _parser().parse(source.encode()).root_node


def _tree(data: bytes) -> tuple["Node", bytes]:
    """After `!` the grammar takes a brace for a program's name. The same commands run without the `!`."""
    root = _parser().parse(data).root_node

    def blanked(found: re.Match[bytes]) -> bytes:
        token = root.descendant_for_byte_range(*found.span())
        return b" " if token and token.type == "!" else found[0]

    for _ in range(_MOST_NEGATIONS):
        if (plainer := _NEGATES_A_GROUP.sub(blanked, data)) == data:
            break
        root = _parser().parse(data := plainer).root_node
    return root, data


def _text(node: "Node") -> str:
    return (node.text or b"").decode()


def _prefixes_a_command(node: "Node") -> bool:
    return node.type == "variable_assignment" and node.parent is not None and node.parent.type == "command"


def _is_misread(node: "Node", data: bytes) -> bool:
    """Whether the grammar has put the ends of a command or a word where bash would not."""
    if node.type in ("word", "number"):  # In `0<file` and `{name}>file`, the start belongs to the redirect.
        return data[node.end_byte : node.end_byte + 1] in (b"<", b">") and bool(_DESCRIPTOR.fullmatch(_text(node)))
    # It reads `[ … ]`, and what follows `==` or `=~` in any command, as it does `[[ … ]]`, where operators are text.
    compares = node.type == "regex" and node.parent is not None and node.parent.type == "command"
    if compares or (node.type == "test_command" and node.children[0].type == "["):
        return bool(set(_QUOTED.sub("", _text(node))) & set("|&;<>\n" + " " * compares))
    if node.type == "command_name":  # After `!` or `time` it misses a `case`, whose `)` then ends something else.
        return _text(node) == "case"
    if node.type == "redirected_statement" and any(_stray_arguments(node)) and not _ends_in_a_command(node):
        return True  # As in `a | X=1 >file b`.
    if node.type not in _ON_ONE_LINE:
        return False
    for left, right in pairwise(node.children):
        gap = data[left.end_byte : right.start_byte].replace(b"\\\n", b"")
        joined = not gap and left.is_named and left.type != "file_descriptor" and not right.type.endswith("redirect")
        if b"\n" in gap or (joined and right.is_named) or left.type in (">&-", "<&-"):
            return True
    return False


def _ends_in_a_command(statement: "Node") -> bool:
    last = statement.child_by_field_name("body")
    while last and last.type in ("pipeline", "list", "negated_command"):
        last = last.named_children[-1]
    return last is not None and last.type == "command"


def _hides_a_command(node: "Node") -> bool:
    """The grammar misses some substitutions, in here-documents and inside other expansions."""
    text = _text(node)
    if node.type == "heredoc_redirect":
        start = next(child for child in node.children if child.type == "heredoc_start")
        return not set(_text(start)) & set("'\"\\") and ("`" in text or "$(" in text)
    if node.type == "command_substitution":
        return text.startswith("`") and "\\" in text
    unparsed = node.type in ("word", "string_content", "regex", "extglob_pattern")
    return unparsed and bool(re.search(r"`|\$\(", re.sub(r"\\.", "", text)))


def _command(node: "Node") -> Command:
    words = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
    # In `a >file b` the grammar takes `b` for a second target, and hangs it on the enclosing statement.
    inner, outer = node, node.parent
    while outer and (outer.type == "redirected_statement" or outer.named_children[-1] == inner):
        if outer.type == "redirected_statement":
            words += _stray_arguments(outer)
        elif outer.type not in ("pipeline", "list", "negated_command"):
            break
        inner, outer = outer, outer.parent
    assignments = [_text(child) for child in node.named_children if child.type == "variable_assignment"]
    return Command(tuple(map(_word, words)), tuple(assignments))


def _stray_arguments(holder: "Node") -> Iterator["Node"]:
    for redirect in holder.children_by_field_name("redirect"):
        yield from redirect.children_by_field_name("argument")
        yield from redirect.children_by_field_name("destination")[1:]
        yield from _stray_arguments(redirect)


def _redirect(node: "Node", script: Script) -> None:
    operator = next(child.type for child in node.children if not child.is_named)
    for target in map(_word, node.children_by_field_name("destination")[:1]):
        duplicates = operator in (">&", "<&") and (target.text.isdigit() or target.text == "-")
        if not duplicates and target.text not in ("/dev/null", "/dev/stdout", "/dev/stderr"):
            (script.reads if operator == "<" else script.writes).append(target)


def _word(node: "Node") -> Word:
    source = _text(node)
    unquoted = _QUOTED.sub("_", source)
    if _is_literal(node) and not _EXPANDS.search(unquoted) and not re.search(r"""[\s'"\\]""", unquoted):
        return Word(_QUOTED.sub(_unquote, source), glob=bool(set(unquoted) & set("*?")))
    return Word(source, literal=False)


def _unquote(quoted: re.Match[str]) -> str:
    """As bash does it. `shlex` keeps the backslash of \\$ and \\` in double quotes, which hides a nested command."""
    if quoted[3] is None:
        return quoted[2] or (quoted[1] or "").replace("\n", "")
    return re.sub(r'\\(?:([$`"\\])|\n)', r"\1", quoted[3])


def _is_literal(node: "Node") -> bool:
    return node.type in _LITERAL and all(map(_is_literal, node.named_children))
