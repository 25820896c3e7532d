import pytest

from bosal.config import catalogue
from bosal.config.providers import VENDORS, ModelInfo, Vendor
from bosal.config.settings import Settings
from bosal.core.messages import Usage
from bosal.models.routes import route_to


def info(name):
    provider, _, model = name.partition("/")
    return catalogue.lookup(provider, model, VENDORS[provider])


@pytest.mark.parametrize("provider", [name for name, vendor in VENDORS.items() if vendor.default_model])
def test_every_default_model_has_a_price(provider):
    assert info(f"{provider}/{VENDORS[provider].default_model}").cost(Usage(1, 1)) is not None


def test_a_model_is_recognised_under_a_gateways_spelling_and_with_a_date():
    names = [
        "anthropic/claude-haiku-4-5",
        "anthropic/claude-haiku-4-5-20251001",
        "openrouter/anthropic/claude-haiku-4.5",
    ]

    (found,) = set(map(info, names))

    assert (found.context_window, found.input_price, found.thinking_budget) == (200_000, 1, True)


def test_an_unknown_hosts_price_is_unknown_and_a_local_one_is_nothing():
    assert info("custom/claude-haiku-4-5").cost(Usage(10, 10)) is None
    assert info("openai/a-future-model").cost(Usage(10, 10)) is None
    assert info("ollama/gpt-oss-20b").cost(None) == 0


def test_cached_and_written_tokens_have_their_own_prices():
    prices = ModelInfo(input_price=2, output_price=10, cached_price=0.2, cache_write_price=2.5)

    cost = prices.cost(Usage(1_000_000, 100_000, cached_tokens=500_000, cache_write_tokens=200_000))

    assert cost == pytest.approx(0.6 + 0.1 + 0.5 + 1.0)


def test_a_long_prompt_is_charged_at_the_dearer_tier():
    prices = ModelInfo(
        input_price=2, output_price=10, long_prompt_tokens=1000, long_input_factor=2, long_output_factor=1.5
    )

    assert [prices.cost(Usage(tokens, 100)) for tokens in (1000, 2000)] == pytest.approx([0.003, 0.0095])


@pytest.mark.parametrize(
    ("model", "dialect", "ending"),
    [
        ("claude-sonnet-5-5", "anthropic", "/anthropic/v1"),
        ("gpt-6.2-sol", "responses", "/openai/v1"),
        ("gemini-3.8-flash", "gemini", "/google/v1beta"),
        ("big-pickle", "chat", "/openai/v1"),
        ("", "chat", "/inference/v1"),
    ],
)
def test_zen_serves_each_family_in_its_own_dialect(model, dialect, ending):
    vendor = route_to("zen", model, VENDORS["zen"], Settings()).vendor

    assert (vendor.dialect, vendor.base_url[-len(ending) :]) == (dialect, ending)


def test_the_users_figures_override_the_catalogue_one_by_one():
    settings = Settings(context_window=9000, models={"anthropic/claude-haiku-4-5": ModelInfo(input_price=0)})

    found = route_to("anthropic", "claude-haiku-4-5", Vendor("http://host"), settings).info

    assert (found.context_window, found.input_price, found.output_price) == (9000, 0, 5)
