"""From a model's name to a client for it."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from bosal.config.providers import ModelInfo
from bosal.config.settings import Settings
from bosal.core.errors import UsageError
from bosal.core.request import FixedKey
from bosal.core.text import nearest
from bosal.net.retry import RetryPolicy
from bosal.providers.advice import address_setting
from bosal.providers.client import ModelClient
from bosal.providers.dialects.base import Route

IDLE_TIMEOUT = 300.0
# A model on a CPU can take many minutes over a long prompt before its first token.
LOCAL_IDLE_TIMEOUT = 1800.0


def open_model(name: str, settings: Settings, environ: Mapping[str, str]) -> ModelClient:
    route = _route(name, settings)
    vendor = route.vendor
    key = next(filter(None, (environ.get(each, "").strip() for each in vendor.key_variables)), vendor.api_key)
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"The key for {route.provider} holds a character that no key has. Copy it again.")
    nearby = vendor.local or _host(route) in ("localhost", "127.0.0.1", "::1")
    idle = settings.idle_timeout or vendor.idle_timeout or (LOCAL_IDLE_TIMEOUT if nearby else IDLE_TIMEOUT)
    return ModelClient(route, FixedKey(key), RetryPolicy(settings.retries, settings.retry_delay), idle)


def _route(name: str, settings: Settings) -> Route:
    if not name:
        raise UsageError(
            "No model is set. Set BOSAL_BASE_URL and BOSAL_MODEL=custom/ID for a Chat Completions server, "
            "or try `bosal demo`."
        )
    provider, _, model = name.partition("/")
    provider = provider.lower()
    if not model:
        raise UsageError(f"A model is named PROVIDER/ID, such as custom/{name.rstrip('/')}; got {name!r}.")
    if provider not in settings.providers:
        known = list(settings.providers)
        raise UsageError(f"There is no provider {provider!r}.{nearest(provider, known)} Known: {', '.join(known)}.")
    info = settings.models.get(f"{provider}/{model}", ModelInfo())
    route = Route(provider, model, settings.providers[provider], info, settings.effort)
    if not route.vendor.base_url:
        raise UsageError(f"{provider} has no address. Set {address_setting(route)}, such as http://localhost:8080/v1.")
    if not _host(route):
        raise UsageError(
            f"{address_setting(route)} must be an http:// or https:// URL, such as http://localhost:8080/v1."
        )
    return route


def _host(route: Route) -> str | None:
    url = route.vendor.base_url
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.port != 0 and url.isprintable() and " " not in url
    except ValueError:
        return None
    return parts.hostname if valid else None
