"""Where the model's window goes, drawn; and a compaction in words."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from bosal.core.entries import Compaction
from bosal.core.text import count
from bosal.view import numbers
from bosal.view.rows import BLANK, Row, Span, clipped, indent, paragraph

_STYLES = ("function", "type", "keyword", "accent", "ok", "warn", "string")
# Each part has a shade of its own, so that the bar can be read without colour.
_SHADES = "█▓▒█▓▒█"
_MOST_LISTED = 8


def headline(made: Compaction) -> str:
    how = "Summarised the earlier work" if made.summarised else "Set old tool output aside"
    why = ", after the provider refused the request's size" * (made.trigger == "overflow")
    words = [line for line in made.receipt if line.label.startswith("user: ")]
    lost = f" {count(len(words), 'message')} of yours no longer fit whole; the model can recall the text." * bool(words)
    return f"{how}{why}: {numbers.tokens(made.tokens_before)} → {numbers.tokens(made.tokens_after)} tokens.{lost}"


def context_rows(report: dict[str, Any], width: int) -> list[Row]:
    """`report` is what `bosal context --json` prints."""
    return indent(2, width, partial(_report, report))


def _report(report: dict[str, Any], width: int) -> list[Row]:
    size, window, parts = report["tokens"], report["window"], report["parts"]
    of = (
        f" of {window:,} ({size / window:.0%}); it compacts at {report['limit']:,}"
        if window
        else "; the window is unknown"
    )
    rows = [
        *paragraph(f"About {size:,} tokens{of}.", width),
        _bar(list(parts.values()), max(window or 0, size, 1), min(width, 72)),
        BLANK,
    ]
    for (name, tokens), style, shade in zip(parts.items(), _STYLES, _SHADES, strict=True):
        rows.append(clipped([Span(f"{shade} ", style), Span(f"{name:<18}{tokens:>9,}")], width))
    lines = report["receipt"]
    largest = sorted((each for each in lines if each.tokens), key=lambda each: -each.tokens)
    changed = [each for each in lines if each.fate != "kept"]
    rows += _section("Largest", [f"{each.tokens:>8,}  {each.label}" for each in largest], width)
    fates = [
        f"{each.handle}  {each.whole_tokens:,} → {each.tokens:,}  {each.label} ({each.reason})" for each in changed
    ]
    rows += _section("Shortened or left out", fates[::-1], width)
    if report["not_read"]:
        rows += [BLANK, *paragraph("Found, but not read", width, "bold")]
        rows += paragraph("\n".join(report["not_read"]), width)
    causes = [
        f"request {each.request}: {each.cause} ({each.tokens:,} tokens read again)" for each in report["cache_misses"]
    ]
    unreported = [] if report["reports_caching"] else ["The provider has reported no cached tokens."]
    rows += [BLANK, *paragraph("Cache misses", width, "bold")]
    return rows + paragraph("\n".join([*unreported, *causes[::-1]]) or "None.", width)


def _bar(sizes: Sequence[int], whole: int, width: int) -> Row:
    ends = [sum(sizes[: at + 1]) * width // max(whole, sum(sizes)) for at in range(len(sizes))]
    runs = zip(_SHADES, _STYLES, [0, *ends], ends, strict=False)
    return Row(
        (
            *(Span(shade * (end - start), style) for shade, style, start, end in runs),
            Span("░" * (width - ends[-1]), "line"),
        )
    )


def _section(title: str, lines: Sequence[str], width: int) -> list[Row]:
    hidden = len(lines) - _MOST_LISTED
    shown = [*lines[:_MOST_LISTED], *([f"and {hidden:,} more"] if hidden > 0 else [])]
    return [BLANK, *paragraph(title, width, "bold"), *(clipped([Span(line)], width) for line in shown)] if lines else []
