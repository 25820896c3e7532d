"""What the system prompt says of skills: a line each, within a bound."""

from collections.abc import Mapping

from bosal.core.text import count, one_line

MAX_BYTES = 8_000
_OPENING = "Skills. When one fits the task, load it with the skill tool first, and follow it."
_LENGTHS = (1_024, 500, 250, 120, 60)


def listing(descriptions: Mapping[str, str]) -> tuple[str, str]:
    """The section, and what was cut from it."""
    for length in _LENGTHS:
        lines = [f"- {name}: {one_line(text, length)}" for name, text in descriptions.items()]
        if _fits(lines):
            cut = sum(len(text) > length for text in descriptions.values())
            return _section(lines, f"{count(cut, 'description is', 'descriptions are')} cut short" if cut else "")
    names = [f"- {name}" for name in descriptions]
    while not _fits(names):
        names.pop()
    left = len(descriptions) - len(names)
    also = f", and so are the last {left:,} names" if left else ""
    return _section(names, f"descriptions are left out{also}")


def _fits(lines: list[str]) -> bool:
    return len("\n".join(lines).encode()) <= MAX_BYTES


def _section(lines: list[str], cut: str) -> tuple[str, str]:
    return "\n".join([_OPENING, *lines, *([f"[To fit, {cut}.]"] if cut else [])]), cut
