"""The figures behind `/context` and `bosal context`."""

from collections.abc import Sequence

from bosal.context.compaction import breakdown
from bosal.context.misses import misses, reports_caching
from bosal.context.window import Window
from bosal.core.entries import Entry
from bosal.core.messages import Json


def context_report(log: Sequence[Entry], window: Window, size: int | None, not_read: Sequence[str] = ()) -> Json:
    return {
        "tokens": window.size,
        "window": size,
        "limit": window.limit,
        "parts": breakdown(window),
        "receipt": window.receipt(),
        "reports_caching": reports_caching(log),
        "cache_misses": list(misses(log)),
        "not_read": list(dict.fromkeys(not_read)),
    }
