"""Every check that a release can be held to. The live tests take their cases from here."""

from msgspec import Struct

from bosal.config.providers import VENDORS, DialectName
from bosal.config.settings import SEARCH_VENDORS

CHANNELS = ("wheel", "git")
_SCENARIOS = ("streaming", "tool-round-trip", "model-list")


class Check(Struct, frozen=True):
    target: str
    """The provider or channel. `pytest -k` matches parts of words, so none may hold another provider's name."""
    scenario: str
    provider: str = ""
    """Also a search back end, or `fetch`. Empty for a checklist, which a person works through."""
    dialect: DialectName | None = None

    @property
    def name(self) -> str:
        return f"{self.target}/{self.scenario}"

    def is_within(self, scope: str) -> bool:
        return scope in (self.name, self.target, self.provider)


def _checks_of(provider: str) -> list[Check]:
    targets: dict[str, DialectName | None] = {provider: None}
    if provider == "llamacpp":
        targets = {"llamacpp-chat": "chat", "llamacpp-responses": "responses", "llamacpp-messages": "anthropic"}
    own = {"chatgpt": ("login", "refresh"), "zen": ("big-pickle",)}.get(provider, ())
    return [Check(target, each, provider, targets[target]) for target in targets for each in (*own, *_SCENARIOS)]


PROVIDERS = sorted(name for name, vendor in VENDORS.items() if vendor.base_url)
WEB_CHECKS = [Check("fetch", "page", "fetch"), *(Check(name, "search", name) for name in ("searxng", *SEARCH_VENDORS))]
LIVE_CHECKS = [check for provider in PROVIDERS for check in _checks_of(provider)] + WEB_CHECKS
CHECKS = LIVE_CHECKS + [Check(channel, "checklist") for channel in CHANNELS]
