"""Which variables hold secrets, in the environment and in `.env` files."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from functools import lru_cache
from urllib.parse import unquote

from bosal.secrets import shapes

Named = tuple[str, str]
"""The name that a value is written beside, which may be empty, and the value."""

_SECRET_WORDS = frozenset(("KEY", "KEYS", "PASS", "PAT", "AUTH", "CREDENTIAL", "CREDENTIALS", "SALT"))
_SECRET_ENDINGS = ("SECRET", "TOKEN", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY")
# As a name's last word, these make it something about a secret.
_ABOUT = frozenset((
    "FILE", "PATH", "DIR", "SOCK", "URL", "URI", "HOST", "DOMAIN", "ENDPOINT", "ID", "NAME", "USER", "USERNAME",
    "EMAIL", "TYPE", "METHOD", "MODE", "HEADER", "PREFIX", "PROVIDER", "BACKEND", "HELPER", "COMMAND", "MODEL",
    "ARN", "ALGORITHM", "ALG", "SCHEME", "DRIVER", "STRATEGY", "FORMAT", "VERSION", "REGION", "PORT", "LENGTH", "SIZE",
    "TTL", "EXPIRY", "EXPIRES", "EXPIRATION", "LIFETIME", "TIMEOUT", "LIMIT", "ROUNDS", "ENABLED", "REQUIRED", "REF",
    "ALIAS",
))  # fmt: skip
_ASSIGNMENT = r"""(?m)^[ \t]*(?:export[ \t]+)?([\w.-]+)(?:[ \t]*=|: )[ \t]*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|([^\n]*))"""


@lru_cache(1024)
def is_secret_name(name: str) -> bool:
    spaced = name if name.isupper() else re.sub("(?<=[a-z])(?=[A-Z])", "_", name)
    words = spaced.upper().replace("-", "_").replace(".", "_").split("_")
    if words[-1] in _ABOUT or "PUBLIC" in words or "PUBLISHABLE" in words:
        return False
    return any(word in _SECRET_WORDS or word.endswith(_SECRET_ENDINGS) for word in words) or name.endswith("_PWD")


def secret_values(variables: Iterable[Named], listed: Container[str]) -> Iterator[Named]:
    for name, value in variables:
        if name in listed or is_secret_name(name):
            bare = value.strip("\"' ")
            if not (bare.startswith(("./", "../", "~/")) or shapes.is_stand_in(name, bare)):
                yield name, bare
        if "@" in value and "://" in value:
            yield from shaped(value)


def shaped(text: str) -> Iterator[Named]:
    """What needs its surroundings to be recognised, yet may be printed alone: a URL's password, or a line of a key."""
    for start, end in shapes.shaped_spans(text):
        yield from (("password", each) for each in {text[start:end], unquote(text[start:end])})


def header_secrets(headers: Mapping[str, str]) -> list[str]:
    """Without a scheme such as `Bearer`."""
    return [value.rpartition(" ")[2] for name, value in headers.items() if re.search("(?i)auth|key|token|secret", name)]


def assignments(text: str) -> Iterator[Named]:
    """Each name in a `.env` file with its value, both as it is written and as a program gets it."""
    for name, double, single, bare in re.findall(_ASSIGNMENT, text):
        values = readings(double) if double else [single or re.split(r"\s#", bare)[0].strip()]
        yield from ((name, value) for value in values)


def readings(written: str) -> list[str]:
    """As it is written, and with its backslashes read."""
    read = re.sub(r"\\(.)", lambda escape: "\n" if escape[1] == "n" else escape[1], written)
    return [written] if read == written else [written, read]
