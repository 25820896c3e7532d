"""The variables by which vendors' own clients are pointed at a gateway. A key set beside one is meant for it alone."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from bosal.config.providers import VENDORS
from bosal.config.schema import Key

# Each with its provider, and the path that the vendor's client adds. Of two for one provider, the later wins.
VARIABLES = {
    "ANTHROPIC_BASE_URL": ("anthropic", "/v1"),
    "OPENAI_API_BASE": ("openai", ""),
    "OPENAI_BASE_URL": ("openai", ""),
    "GOOGLE_GEMINI_BASE_URL": ("google", "/v1beta"),
    "OPENROUTER_BASE_URL": ("openrouter", ""),
    "GROQ_BASE_URL": ("groq", "/openai/v1"),
    "OLLAMA_HOST": ("ollama", "/v1"),
}
_CLAUDES = "ANTHROPIC_BASE_URL"
_CLAUDES_KEYS = VENDORS["anthropic"].key_variables
_OLLAMA_PORT = 11434


def setting(provider: str) -> Key:
    return "providers", provider, "base_url"


def in_variables(environ: Mapping[str, str]) -> dict[str, tuple[Key, str]]:
    """Each address as a setting, by its variable. One that is no URL stays so, and fails only if it is used."""
    given = {name: text for name in VARIABLES if (text := environ.get(name, "").strip())}
    return {name: (setting(VARIABLES[name][0]), _base_url(name, text)) for name, text in given.items()}


def in_claude_env(env: Any) -> dict[Key, str]:
    """The address and the keys in the `env` table of a settings file of Claude Code's."""
    table = env if isinstance(env, dict) else {}
    given = {name.strip().upper(): text for name, value in table.items() if value and (text := str(value).strip())}
    keys: dict[Key, str] = {("env", name): given[name] for name in _CLAUDES_KEYS if name in given}
    return keys | dict(in_variables({_CLAUDES: given.get(_CLAUDES, "")}).values())


def origin(provider: str, sources: Mapping[Key, str]) -> str:
    """The variable that gave a provider its address, in words, or "" if none did."""
    source = sources.get(setting(provider), "")
    if source.lower().endswith(".json"):
        return f"{_CLAUDES} in {source}"
    return source if source in VARIABLES else ""


def is_claudes(provider: str, sources: Mapping[Key, str]) -> bool:
    """Whether its address comes from a settings file of Claude Code's."""
    return origin(provider, sources) not in ("", *VARIABLES)


def with_claude_keys(
    environ: Mapping[str, str], values: Mapping[Key, Any], sources: Mapping[Key, str]
) -> Mapping[str, str]:
    """Where Claude Code's files give the address, their keys take the place of the shell's, which are for another."""
    keys = {name: values.get(("env", name), "") for name in _CLAUDES_KEYS}
    return {**environ, **keys} if is_claudes("anthropic", sources) and any(keys.values()) else environ


def _base_url(name: str, text: str) -> str:
    ending = VARIABLES[name][1]
    try:
        parts = urlsplit(_ollama_url(text) if name == "OLLAMA_HOST" else text)
    except ValueError:
        return text
    return parts._replace(path=parts.path.rstrip("/").removesuffix(ending) + ending).geturl()


def _ollama_url(text: str) -> str:
    """The server reads this variable too, so it may name every interface, or only a port."""
    has_scheme = "://" in text
    parts = urlsplit(text if has_scheme else f"http://{'[::]' if text == '::' else text}")
    user, at, place = parts.netloc.rpartition("@")
    host = place if parts.port is None else place.rpartition(":")[0]
    host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(host, host)
    port = _OLLAMA_PORT if parts.port is None and not has_scheme else parts.port
    return parts._replace(netloc=f"{user}{at}{host}" + ("" if port is None else f":{port}")).geturl()
