"""Every setting, with its type and default. The field names are the keys of `config.toml`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from bosal.config.providers import Amount, Count, ModelInfo, Seconds, Vendor
from bosal.core.messages import Effort, Mode


class Limits(Struct, frozen=True):
    """Caps for one prompt. The defaults stop a runaway, and leave real work alone."""

    turns: Count = 2_500
    calls: Count = 5_000
    tokens: Count = 250_000_000
    cost: Amount | None = None
    """Dollars. Unlike the default, a cap that the user sets also stops a run whose cost is unknown."""


class AppSettings(Struct, frozen=True):
    theme: Literal["auto", "dark", "light", "terminal"] = "auto"
    mouse: bool = True
    notify: Literal["bell", "desktop", "off"] = "bell"
    keys: dict[str, tuple[str, ...]] = {}
    """By action, the keys that take the place of its usual ones."""


class Settings(Struct, frozen=True):
    model: str = ""
    effort: Effort | None = None
    mode: Mode = "auto"
    add_dirs: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    append_system_prompt: str = ""
    context_window: Count | None = None
    idle_timeout: Seconds | None = None
    detect_local: bool = True
    """Look for a model server on this machine when no model is named and no key is found."""
    retries: Annotated[int, Meta(ge=0)] = 5
    retry_delay: Amount = 0.5
    limits: Limits = Limits()
    app: AppSettings = field(default_factory=AppSettings)
    providers: dict[str, Vendor] = {}
    models: dict[str, ModelInfo] = {}
