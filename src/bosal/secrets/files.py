"""Which files hold secrets, and which values they hold. Asking, searching and masking all go by this.

A path is given with `/`, and may be relative. Only its last few parts count.
"""

import re
from collections.abc import Container, Iterator
from functools import cache, lru_cache
from typing import Literal

from bosal.core.encoding import decode, plain_newlines, read_text
from bosal.secrets import shapes, variables
from bosal.secrets.variables import Named

MOST_BYTES = 8 << 20
"""A larger file is not read for its values, and is taken to hold some."""

Format = Literal["env", "key", "netrc", "pgpass", "settings"]
_DATA = r"(json|ya?ml|toml|ini|properties|xml)"
_NAMES: dict[Format, str] = {
    "env": r"\.env(rc)?([._~-].*)?|.+\.env(\.(local|prod|production|dev|bak|old|orig)|~)?|\.flaskenv|\.dev\.vars(\..+)?"
    r"|\.secrets",
    "key": r".+\.(pem|key|p8|p12|pfx|jks|keystore|ppk)|id_(rsa|dsa|ecdsa|ed25519)([_-][\w-]+)?"
    r"|\.vault[_-](token|pass(word)?)(\.txt)?",
    "netrc": r"[._]netrc",
    "pgpass": r"\.pgpass|pgpass\.conf",
    "settings": r"\.(npmrc|yarnrc(\.yml)?|pypirc|git-credentials|dockercfg|dockerconfigjson|boto|s3cfg|terraformrc"
    r"|sentryclirc|my\.cnf|pg_service\.conf)|\.?bunfig\.toml|pip\.(conf|ini)|nuget\.config|rclone\.conf|auth\.(json|toml)"
    r"|(gradle|local|key|keystore)\.properties|local\.settings\.json|.+\.tf(vars|state)(\.json|(\.\d+)?\.backup)?"
    rf"|(\.|aws[_-])?credentials|(.*[._-])?(kubeconfig|(kubeconfig|credentials|secrets?)(\.\w+)?\.{_DATA})"
    r"|.*(service[_-]?account|client_secret|adminsdk).*\.json",
}
_IN_FOLDERS = (".docker/config.json", ".kube/config", ".aws/config", ".m2/settings.xml")
_ENDINGS = frozenset(each.rpartition("/")[2] for each in _IN_FOLDERS)
_TEMPLATE = r"(^|[._-])(example|sample|template|tmpl|dist)([._-]|$)"
# Their `auth.json` has labels such as "Password", in every language.
_TRANSLATIONS = r"(^|/)(_?locales?|i18n|l10n|lang|translations|messages)/([^/]+/)?[^/]+$"
_SEEMS_PUBLIC = r"(^|[._-])(defaults?|schema|pub|public|pubkey|(ca)?cert|(full)?chain)([._-]|$)"
_ONLY_DIRENV = r"(?:\s*+(?:#|(?:use|layout|dotenv|source_up|source_env|watch_file|PATH_add)[\w ./#-]*$).*+)*+\s*"

_SETTING = r"""(?<![\w.-])([\w.-]++)(?:["']?[ \t]*+[=:]|>|" value=|"? (?="))[ \t]*+"""
_VALUE = r"""(?:"((?:\\.|[^"\\\n])*+)"|'([^'\n]*+)'|([^\s{\[|>][^\n]{0,4000}))"""
_URL_TOKEN = r"://([\w-]{20,})(?::x-oauth-basic|:)?@"


@cache
def _by_name() -> re.Pattern[str]:
    return re.compile("|".join(f"(?P<{kind}>{names})" for kind, names in _NAMES.items()))


@lru_cache(maxsize=4096)  # The same folders are listed around each command.
def format_of(path: str) -> Format | None:
    """How a file of this name would keep its secrets, or None if it is no place for any."""
    name = path.rpartition("/")[2].lower()
    if name in _ENDINGS:
        return "settings" if path.lower().endswith(_IN_FOLDERS) else None
    if not (found := _by_name().fullmatch(name)) or re.search(_TEMPLATE, name):
        return None
    kind = next(kind for kind in _NAMES if found[kind])
    return None if kind == "settings" and name[0] != "." and re.search(_TRANSLATIONS, path.lower()) else kind


def holds_secrets(path: str, content: bytes) -> bool:
    """In an environment or key file, even what is not recognised may be one. A tool's file has known fields."""
    kind, name = format_of(path), path.rpartition("/")[2].lower()
    if kind in ("env", "key") and not re.search(_SEEMS_PUBLIC, name):
        only_direnv = name.startswith(".envrc") and re.fullmatch(f"(?m){_ONLY_DIRENV}", read_text(content) or "")
        is_certificate = kind == "key" and b"-----BEGIN " in content and b"PRIVATE" not in content
        if not (is_certificate or only_direnv):
            return True
    return any(not shapes.is_stand_in(*each) for each in secrets_in(path, content, ()))


def secrets_in(path: str, content: bytes, listed: Container[str], unmarked: str = "utf-8") -> Iterator[Named]:
    """`listed` has more names that count as secret."""
    kind, text = format_of(path), plain_newlines(decode(content, unmarked) or "")
    if kind is None:
        return
    yield from variables.shaped(text)
    if kind == "env":
        # A search prints a line that was commented out just as it prints the others.
        disabled = "\n".join(re.findall(r"(?m)^[ \t]*#+[ \t]*((?:export )?\w+=.*)", text))
        yield from variables.secret_values([*variables.assignments(text), *variables.assignments(disabled)], listed)
    elif kind == "key":
        if "-----BEGIN " not in text and not re.search(_SEEMS_PUBLIC, path.rpartition("/")[2].lower()):
            yield from (("", line) for line in re.findall(r"(?m)^\S+$", text.rpartition("Private-Lines:")[2]))
            yield from _settings(text, listed)
    elif kind == "netrc":
        found = re.findall(r'(?<!\S)(password|account)\s+(?:"((?:\\.|[^"\\])*)"|(\S+))', text)
        yield from ((name, each) for name, quoted, bare in found for each in variables.readings(quoted or bare))
    elif kind == "pgpass":
        found = re.findall(r"(?m)^(?:(?:\\.|[^:\\\n])*+:){3}((?:\\.|[^:\\\n])*+):(.+)", text)
        yield from ((user, each) for user, password in found for each in variables.readings(password))
    else:
        yield from _settings(text, listed)
        yield from (("", token) for token in re.findall(_URL_TOKEN, text))


def _settings(text: str, listed: Container[str]) -> Iterator[Named]:
    """INI, JSON, YAML, TOML, HCL and XML at once, since a value must be known as it is written, comments and all."""
    value_at, taken = re.compile(_VALUE).match, 0
    for setting in re.finditer(_SETTING, text):
        name = setting[1]
        is_secret = setting.start() >= taken and (name in listed or variables.is_secret_name(name))
        if is_secret and (found := value_at(text, setting.end())):
            value = found[1] or found[2] or re.split(r"\s[#;]|</|^<", found[3] or "")[0].strip()
            is_prose = " " in value and "#" in text[max(0, setting.start() - 80) : setting.start()].rpartition("\n")[2]
            # As in `hash_key = "customer_id"`, a key is more often a field's name than a credential.
            is_field = shapes.is_ordinary(value) and not re.search("(?i)pass|pwd|secret|token|api.?key", name)
            if not (is_prose or is_field):
                taken = setting.end() + len(value)
                label = f'{name}" value' if "value=" in setting[0][len(name) :] else name  # As NuGet has it.
                yield from variables.secret_values(((label, each) for each in variables.readings(value)), (label,))
