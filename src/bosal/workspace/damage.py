"""Changes that a model makes by mistake, and that would pass for a success. No I/O."""

import re
from collections.abc import Iterator

from bosal.core.errors import ToolError
from bosal.core.text import LINE
from bosal.workspace import notebooks
from bosal.workspace.diffs import runs

_LONGEST_REMARK = 200
_LEAST_LOST = 3
_DOTS = r"(?:(?<!\.)\.{3,4}(?!\.)|…+)"
_COMMENT = re.compile(
    r"(?:^|(?<=[\s{]))(?:\{?/\*+|//+!?|<!--|<%(?:--|#)|\{#|<#|\(\*|\{-|@\*|--(?:\[\[)?|#+|;+|%+"
    r"|^(?:['\"!]|::|(?i:rem)) )"
    r"(.*?)(?:\*/\}?|-->|-*%>|#\}|#>|\*\)|-\}|\*@|\]\])?[\s});,]*$"
)
_WHICH = (
    r"(?:(?:the|all|keep|your) )*"
    r"(?:(?:rest|remainder)(?: of)?|remaining|existing|other|previous|original|unchanged|same|more|everything else)"
)
_CODE = r"(?:code|functions?|methods?|class(?:es)?|imports|implementations?|logic|tests|components?|script|module)"
_TEXT = rf"(?:{_CODE}|file|document|contents?|lines|sections|config\w*|styles|rules|fields|cases|routes|body)"
_KEPT = (
    r"(?:(?:is|are|remains?|stays?|left|kept) )?(?:unchanged|unmodified|omitted|elided|truncated|snip(?:ped)?|"
    r"(?:the )?same(?: as (?:before|above))?|as (?:before|is)|(?:go(?:es)? )?here|continues?|no changes?)"
    r"(?: (?:here|below|above|for brevity))?"
)
_WORDS = r"(?:\S+ ){0,4}"
# An ordinary comment can be about the rest, or about what is unchanged. So with no ellipsis, little counts.
_PLAIN = re.compile(
    rf"{_WHICH} (?:\w+ ){{0,2}}{_CODE} {_KEPT}|(?:the )?(?:rest|remainder) of (?:the |your )?{_TEXT}(?: {_KEPT})?"
    rf"|(?:(?:the )?rest|everything else) {_KEPT}|(?:keep (?:the )?existing|unchanged) {_CODE}|same as before"
    rf"|{_WORDS}(?:omitted|unchanged|truncated) for brevity|(?:其余|其他|其它|剩余|原有)代码(?:保持)?(?:不变|省略)"
)
_DOTTED = re.compile(rf"{_WHICH} {_WORDS}(?:{_TEXT}|{_KEPT})|(?:{_TEXT} )?{_KEPT}|keep existing code .*")
# Between two ellipses, a few words in any language count, unless they are the middle of a sentence.
_PHRASE = re.compile(
    r"(?!(?:and|but|or|then|so|if|else|unless|because|which|while|when|until|now|later|finally)\b)\w+(?:[ /'-]\w+){0,7}"
)
_FENCED = re.compile(r"(?ms)^ *(```|~~~).*?^ *\1")


def refuse_damage(name: str, before: str, after: str) -> None:
    """Raises ToolError."""
    if notebooks.is_named(name) and (problem := _notebook_problem(after)) and not _notebook_problem(before):
        raise ToolError(
            f"Nothing was written: {name} would no longer be a notebook ({problem}). Each line of a cell is a JSON "
            r'string, so within it write \" for a quote and \\ for a backslash, and end a line with \n", before the '
            "next one's opening quote."
        )
    if name.lower().endswith((".md", ".mdx", ".markdown")):  # An example in a document may well leave code out.
        before, after = _FENCED.sub("", before), _FENCED.sub("", after)
    before, after = (notebooks.view(name, each, str) or each for each in (before, after))
    if remark := _omission(before, after):
        raise ToolError(
            f"Nothing was written: `{remark}` seems to stand for lines of {name} that you left out, and they would be "
            "deleted. Write them out, or change only the lines that differ. If you do mean to delete them, do that "
            "without this remark, and add it in a second call."
        )


def _notebook_problem(text: str) -> str:
    try:
        notebooks.parse(text)
    except ValueError as error:
        return str(error)
    return ""


def _omission(before: str, after: str) -> str:
    """A new line that only stands for lines that are gone."""
    # Hashes take less memory than the lines of a large file.
    had = set(map(hash, _filled(before)))
    remarks = [each for each in _filled(after) if had and hash(each) not in had and _stands_for_lines(each)]
    if not remarks:
        return ""
    old, new, suspect = list(_filled(before)), list(_filled(after)), set(remarks)
    if len(new) < len(old):
        return remarks[0]
    in_place = (each for same, a, b, c, d in runs(old, new) if not same and b - a >= _LEAST_LOST for each in new[c:d])
    return next(filter(suspect.__contains__, in_place), "")


def _filled(text: str) -> Iterator[str]:
    return filter(None, (match[0].strip() for match in LINE.finditer(text)))


def _stands_for_lines(line: str) -> bool:
    if len(line) > _LONGEST_REMARK:
        return False
    comment = _COMMENT.search(line)
    body = (comment[1] if comment else line).strip(" \t*=-_").lower()
    bare = body.strip("()[]<> ")
    dots = bool(re.match(_DOTS, bare)) + bool(re.search(rf"{_DOTS}$", bare))
    words = " ".join(re.sub(rf"{_DOTS}|[()\[\],:]|\.$", " ", bare).split())
    if not comment:  # In code, an ellipsis is syntax, as in `...rest` and `[...other]`.
        is_aside = (dots or body[:1] + body[-1:] in ("[]", "()")) and " " in words and "," not in bare
        return bool(is_aside and (_PLAIN.fullmatch(words) or _DOTTED.fullmatch(words)))
    is_block = line[: comment.start()].rstrip().endswith("{")
    if not words:
        return bool(dots) and (is_block or not comment.start())
    if dots == 2 and _PHRASE.fullmatch(words):
        return True
    return bool(_PLAIN.fullmatch(words) or ((dots or is_block or bare != body) and _DOTTED.fullmatch(words)))
