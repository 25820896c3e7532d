"""Which variables hold secrets, in the environment and in `.env` files."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping

from bosal.core import token_shapes

_SECRET_WORDS = frozenset(("KEY", "KEYS", "PASS", "PAT", "AUTH", "CREDENTIAL", "CREDENTIALS", "SALT"))
_SECRET_ENDINGS = ("SECRET", "TOKEN", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY")
# As a name's last word, these make it something about a secret.
_ABOUT = frozenset((
    "FILE", "PATH", "DIR", "SOCK", "URL", "URI", "HOST", "DOMAIN", "ENDPOINT", "ID", "NAME", "USER", "USERNAME",
    "EMAIL", "TYPE", "METHOD", "MODE", "HEADER", "PREFIX", "PROVIDER", "BACKEND", "HELPER", "COMMAND", "MODEL",
))  # fmt: skip
_TEMPLATES = ("example", "sample", "template", "dist")
_ASSIGNMENT = r"""(?m)^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|([^\n]*))"""


def is_secret_name(name: str) -> bool:
    words = name.upper().replace("-", "_").replace(".", "_").split("_")
    if words[-1] in _ABOUT or "PUBLIC" in words or "PUBLISHABLE" in words:
        return False
    return any(word in _SECRET_WORDS or word.endswith(_SECRET_ENDINGS) for word in words) or name.endswith("_PWD")


def secret_values(variables: Iterable[tuple[str, str]], listed: Container[str]) -> Iterator[str]:
    for name, value in variables:
        if len(value) < token_shapes.SHORTEST:
            continue
        if name in listed or is_secret_name(name):
            yield value
        if "@" in value and "://" in value:  # A URL's password, which a program may print by itself.
            yield from (value[start:end] for start, end in token_shapes.spans(value))


def header_secrets(headers: Mapping[str, str]) -> list[str]:
    """Without a scheme such as `Bearer`."""
    return [value.rpartition(" ")[2] for name, value in headers.items() if re.search("(?i)auth|key|token|secret", name)]


def is_env_file(name: str) -> bool:
    is_env = name in (".env", ".envrc") or name.startswith(".env.") or name.endswith(".env")
    return is_env and not any(word in _TEMPLATES for word in name.split("."))


def assignments(text: str) -> Iterator[tuple[str, str]]:
    """Each name in a `.env` file with its value, both as it is written and as a program gets it."""
    for name, double, single, bare in re.findall(_ASSIGNMENT, text):
        yield name, double or single or re.split(r"\s#", bare)[0].strip()
        if "\\" in double:
            yield name, re.sub(r"\\(.)", lambda escape: "\n" if escape[1] == "n" else escape[1], double)
