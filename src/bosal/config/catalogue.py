"""What bosal knows of models without asking: generated windows and prices, and each family's reasoning levels."""

import re
from functools import cache
from pathlib import Path

import msgspec

from bosal.config.providers import ModelInfo, Vendor
from bosal.core.messages import Effort

_UP_TO_HIGH: tuple[Effort, ...] = ("low", "medium", "high")
_UP_TO_MAX: tuple[Effort, ...] = (*_UP_TO_HIGH, "xhigh", "max")
# The first pattern that fits a model's plain name applies. Claude's API wants an output limit in each request.
_FAMILIES = {
    r"claude-(opus-4-[01]|sonnet-4-0)": ModelInfo(max_output=32_000, thinking_budget=True),
    r"claude-\w+-4-5": ModelInfo(max_output=64_000, thinking_budget=True),
    r"claude-\w+-4-6": ModelInfo(max_output=64_000, efforts=(*_UP_TO_HIGH, "max")),
    r"claude-[a-z]": ModelInfo(max_output=64_000, efforts=_UP_TO_MAX),
    r"gpt-4": ModelInfo(efforts=()),
    r"gpt-(5-6|[6-9].*-(terra|luna))": ModelInfo(efforts=("none", *_UP_TO_MAX)),
    r"gpt-[6-9]": ModelInfo(efforts=_UP_TO_MAX),
    r"gpt-(5|oss)|o[34]": ModelInfo(efforts=_UP_TO_HIGH),
    r"gemini-2-5": ModelInfo(thinking_budget=True),
    r"gemini-": ModelInfo(efforts=_UP_TO_HIGH),
    r"deepseek-v4-pro": ModelInfo(efforts=("none", "high", "max")),
    r"deepseek-(flash|v4)": ModelInfo(efforts=("none", "low", "high", "max")),
    r"mistral-large": ModelInfo(efforts=_UP_TO_HIGH),
    r"mistral-(medium|small)": ModelInfo(efforts=("none", "high")),
}
_GATEWAYS = ("openrouter", "vercel", "zen")
_FREE = ModelInfo(input_price=0, output_price=0)


def merged(*infos: ModelInfo) -> ModelInfo:
    """Whatever a later one states overrides the earlier ones."""
    blank = ModelInfo()
    stated = ((name, getattr(info, name)) for info in infos for name in ModelInfo.__struct_fields__)
    return ModelInfo(**{name: value for name, value in stated if value != getattr(blank, name)})


@cache
def _rows() -> dict[str, dict[str, str]]:
    _credit, header, *lines = Path(__file__).with_name("catalogue.tsv").read_text().splitlines()
    fields = header.split("\t")[1:]
    rows = (line.split("\t") for line in lines)
    return {name: {field: cell for field, cell in zip(fields, cells, strict=False) if cell} for name, *cells in rows}


def _plain(model: str) -> str:
    """Without the vendor, the date and the punctuation in which providers differ."""
    return re.sub(r"-(\d{8}|\d{4}-\d\d-\d\d)$", "", model.rpartition("/")[2].lower()).replace(".", "-")


def names(provider: str) -> list[str]:
    return [name.partition("/")[2] for name in _rows() if name.startswith(f"{provider}/")]


def lookup(provider: str, model: str, vendor: Vendor) -> ModelInfo:
    if vendor.local:  # A local build's window and levels are its own, whatever its name.
        return _FREE
    plain = _plain(model)
    family = next((info for pattern, info in _FAMILIES.items() if re.match(pattern, plain)), ModelInfo())
    matches = {name.partition("/")[0]: row for name, row in _rows().items() if _plain(name) == plain}
    listed = msgspec.convert(matches.get(provider) or next(iter(matches.values()), {}), ModelInfo, strict=False)
    if provider in matches or provider in _GATEWAYS:
        return merged(family, listed)
    # Anyone else's price for the same model cannot be known, except that a plan charges nothing per token.
    return merged(family, ModelInfo(listed.context_window), _FREE if vendor.sign_in_url else ModelInfo())
