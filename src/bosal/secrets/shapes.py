"""Secrets that can be told by their look alone.

Every shape has a fixed start, so text is first searched for those, and a pattern is compiled and run only
where its start occurs. No span crosses a line break, so masking keeps line numbers.
"""

import re
import string
from collections.abc import Iterator
from functools import cache

Span = tuple[int, int]

SHORTEST = 12
"""A shorter value may occur in ordinary text by chance, and a shorter part of a longer one tells too little."""

_BODIES = {
    start: body
    for starts, body in (
        ("sk-", r"[\w-]{20,}"),  # OpenAI, Anthropic, OpenRouter, DeepSeek and their imitators.
        ("AIza", r"[\w-]{35}(?![\w-])"),
        ("ya29. GOCSPX- glpat- pypi-AgE", r"[\w-]{20,}"),
        ("gsk_ xai- pplx- hf_ npm_ ghp_ gho_ ghu_ ghs_ ghr_", r"[A-Za-z0-9]{30,}"),
        ("github_pat_", r"\w{40,}"),
        ("sk_live_ rk_live_ sk_test_ whsec_", r"[A-Za-z0-9]{20,}"),
        ("AKIA ASIA", r"[A-Z0-9]{16}\b"),
        ("xoxb- xoxp- xoxa- xoxs- xoxe- xapp-", r"\d[A-Za-z0-9-]{18,}"),
        ("hooks.slack.com/services/", r"T\w+/B\w+/\w{20,}"),
        ("eyJ", r"[\w-]{8,500}\.eyJ[\w-]{8,}\.[\w-]{16,}"),
    )
    for start in starts.split()
}
# The secret half of an AWS key has no shape of its own, only the name that it is given.
_LABELS = ("aws_secret_access_key", "AWS_SECRET_ACCESS_KEY", "SecretAccessKey", "secretAccessKey")
_LABELLED = r"""["' :=]{1,12}([A-Za-z0-9/+]{40})(?![A-Za-z0-9/+])"""
_LABELLED_SO_FAR = r"""["' :=]{0,12}[A-Za-z0-9/+]{0,40}\Z"""
_PART_STARTS = frozenset(start[:size] for start in (*_BODIES, *_LABELS) for size in range(1, len(start)))
_LONGEST_START = max(map(len, _BODIES))
_TOKEN_CHARS = string.ascii_letters + string.digits + "_-./"
# Words joined by dashes are a name, and a run of one letter is documentation.
_RANDOM = r"(?=[A-Za-z]*[0-9])(?=[0-9]*[A-Za-z])[A-Za-z0-9]{10}|[A-Za-z0-9]{20}|[a-z][A-Z]+[0-9]|[0-9][a-z]+[A-Z]"
_EXAMPLE = (
    r"(?i)example|x{8}|\Ayour[_-]|[_-]here\Z|change[_-]?me|placeholder|no-key-required"
    r"|\A(?:\$[{(]|\{\{|<%|(?:<.*>|(?-i:\$[A-Z_]+))\Z)"
)
_SETTING = (
    r"(?i).{0,2}|\d{3}|\d{1,4}(?:ms|[smhd])|[*x.]+|true|false|yes|off|none|null|nil|undefined|(?:en|dis)abled|required"
    r"|optional|auto|read|write|value|basic|bearer|oauth2?|jwt|todo|str|string|int|bool|boolean|bytes|number|any"
)
_ORDINARY = (
    r"(?:[A-Z]?[a-z]++(?:[A-Z][a-z]{2,}+)*+|[A-Z]++)(?:[-_./ ](?:[A-Z]?[a-z]++|[A-Z]++))*+|[\d.,:/-]+"
    r"|(?i:test|pass|password|secret|admin|root|user|dev|demo|abc|key|token|postgres|mysql|redis|python|oauth|sha|base"
    r"|aes|argon|ed)[-_]?\d+"
)

# A port before a query is no password, and nor is an image's tag before its digest.
_URL_PASSWORD = r"""://[^\s:/@"'\[]{0,100}:(?!\d+[?#,;)])([^\s/"'`\[\]{}<>\\]{3,200})@(?!sha\d+:)(?=[\w\[])"""
_URL_SO_FAR = r""":(?:/(?:/[^\s/"']{0,302})?)?\Z"""
_NO_PASSWORD = r"(?i)[$%*].*|[a-z_-]*(?:pass(?:word|wd)?|pwd|secret|token)|postgres|guest|root|admin|test|user|bar|x+"

_ARMOUR = "-----BEGIN "
_KEY_HEADER = _ARMOUR + r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
# Not straight after a backslash, so that in a JSON string the `n` of `\n` stays.
_KEY_LINE = r"(?<!\\)[A-Za-z0-9+/]{40,}=*|-----END "
_KEY_REST = r"(?<!\\)[A-Za-z0-9+/][A-Za-z0-9+/=]{3,}"
_KEY_GAP = 200
"""What may lie between two lines of a key: quotes, line numbers, a cipher's name."""


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


@cache
def _at_word_start(start: str, body: str = "") -> re.Pattern[str]:
    """A word also starts after an escape. The literal comes first, which lets the search skip ahead to it."""
    start = re.escape(start)
    return re.compile(rf"{start}(?:(?<!\w{start})|(?<=\\[nrt]{start})|(?<=%[0-9A-F]{{2}}{start})){body}", re.ASCII)


def is_example(value: str) -> bool:
    """Whether it is what manuals and templates put in a secret's place."""
    return bool(_compiled(_EXAMPLE).search(value))


def is_stand_in(name: str, value: str) -> bool:
    """Whether a value under a secret's name is a switch, a number, a type, an example or just that name again."""
    is_number = value.isdecimal() and len(value) < 6 and "PASS" not in name.upper()
    repeats = f"_{name.lower()}".endswith(f"_{value.lower()}")
    return is_number or repeats or is_example(value) or bool(_compiled(_SETTING).fullmatch(value))


def is_ordinary(value: str) -> bool:
    """Whether prose or code may well hold it: a word, an identifier, a number, or the likes of `test123`."""
    return len(value) < 6 or bool(_compiled(_ORDINARY).fullmatch(value))


def shaped_spans(text: str) -> Iterator[Span]:
    """In no order, and they may overlap."""
    for start in [start for start in _BODIES if start in text]:
        for match in _at_word_start(start, _BODIES[start]).finditer(text):
            if is_random(match[0]):
                yield match.span()
    for label in _labels_in(text):
        yield from (match.span(1) for match in _at_word_start(label, _LABELLED).finditer(text) if is_random(match[1]))
    if "://" in text:
        for match in _compiled(_URL_PASSWORD).finditer(text):
            if not (_compiled(_NO_PASSWORD).fullmatch(match[1]) or is_example(match[1])):
                yield match.span(1)
    if _ARMOUR in text:
        for header in _compiled(_KEY_HEADER).finditer(text):
            yield from _key_lines(text, header.end())[0]


def _labels_in(text: str) -> list[str]:
    return [label for label in _LABELS if label in text]


def is_random(token: str) -> bool:
    return bool(_compiled(_RANDOM).search(token)) and not is_example(token)


def _key_lines(text: str, at: int) -> tuple[list[Span], bool]:
    """The body of the private key whose header ends at `at`, and whether more text could add to it."""
    found: list[Span] = []
    pattern = _compiled(_KEY_LINE)
    while (near := pattern.search(text, at, at + _KEY_GAP)) and (line := pattern.match(text, near.start())):
        if line[0].startswith("-"):
            rest = _compiled(_KEY_REST).finditer(text, at, line.start()) if found else ()
            return [*found, *(each.span() for each in rest)], False
        found.append(line.span())
        at = line.end()
    return found, len(text) - at < _KEY_GAP


def unfinished_shape(text: str) -> int:
    """Where an ending starts that more text could make into a secret, or into a longer one."""
    at = _unfinished_token(text)
    for label in _labels_in(text):
        if labelled := _at_word_start(label, _LABELLED_SO_FAR).search(text):
            at = min(at, labelled.start())
    if ":" in text and (url := _compiled(_URL_SO_FAR).search(text, max(0, len(text) - 305))):
        at = min(at, url.start())
    return min(at, _unfinished_key(text)) if "-" in text else at


def _unfinished_token(text: str) -> int:
    word, end = len(text.rstrip(_TOKEN_CHARS)), len(text)
    if word == end:
        return end
    last = text[word:]
    endings = (last[-size:] for size in range(1, min(len(last), _LONGEST_START) + 1))
    found = [_at_word_start(part).match(text, end - len(part)) for part in _PART_STARTS.intersection(endings)]
    found += [_at_word_start(start).search(text, word) for start in _BODIES if start in last]
    return min([match.start() for match in found if match], default=end)


def _unfinished_key(text: str) -> int:
    if _ARMOUR in text:
        for header in _compiled(_KEY_HEADER).finditer(text):
            if _key_lines(text, header.end())[1]:
                return header.start()
    begun = _compiled(rf"{_ARMOUR}[A-Z0-9 ]*-{{0,4}}\Z|-----B[EGIN]*\Z|-{{1,5}}\Z").search(text, max(0, len(text) - 60))
    return begun.start() if begun else len(text)


def cut_off_shape(text: str) -> int:
    """Where a token starts that the end of the text has cut, if enough of it is there to tell something."""
    at = _unfinished_token(text)
    return at if len(text) - at > SHORTEST and is_random(text[at:]) else len(text)
