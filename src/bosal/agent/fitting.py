"""Fitting the prompt and the tools to a model: its window, and the way of editing that it was trained on."""

import re
from collections.abc import Sequence

from bosal.agent.prompt import LEAN_ROLE
from bosal.config.settings import Settings
from bosal.context.projection import latest_prefix
from bosal.core.entries import Entry
from bosal.core.request import Model
from bosal.dispatch.registry import ToolRegistry

LEAN_UP_TO = 32_768
SPARE = ("job", "memory", "fetch", "web_search", "ast_search", "ast_rewrite", "tasks", "ask", "plan", "agent")
"""What the lean profile keeps on demand."""
_TRAINED_ON_PATCHES = r"(?i)(?<![a-z0-9])(gpt-?(4\.1|[5-9]|[12]\d|oss)|codex|o[34])(?![a-z0-9])"


def is_lean(settings: Settings, model: Model | None, entries: Sequence[Entry]) -> bool:
    if settings.profile != "auto":
        return settings.profile == "lean"
    if window := (model.context_window if model else settings.context_window):
        return window <= LEAN_UP_TO
    # A window that was learnt from the server is unknown again on resuming, and must not cost the cached prefix.
    prefix = latest_prefix(entries)
    return bool(prefix and prefix.sections.get("role") == LEAN_ROLE)


def fit_tools(registry: ToolRegistry, settings: Settings, model: Model | None, entries: Sequence[Entry]) -> None:
    patches = settings.edit_tool == "apply_patch"
    if settings.edit_tool == "auto" and model:
        patches = prefers_patch(model.name)
    chosen, other = ("apply_patch", "edit") if patches else ("edit", "apply_patch")
    registry.unlisted = (other,) if registry.get(chosen) else ()
    registry.spare = SPARE if is_lean(settings, model, entries) else ()


def prefers_patch(model_name: str) -> bool:
    """Whether a model, as `PROVIDER/ID`, was trained on `apply_patch` and should get it in place of `edit`."""
    return bool(re.search(_TRAINED_ON_PATCHES, model_name.rpartition("/")[2]))
