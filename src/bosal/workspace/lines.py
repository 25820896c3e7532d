"""Lines and their endings. Only `\\n` and `\\r\\n` end a line."""

from bosal.core.text import LINE, clean
from bosal.workspace.diffs import LineView, runs, unified


def split(text: str) -> list[str]:
    """The lines, each with its ending."""
    return LINE.findall(text)


def flat(text: str) -> str:
    return text.replace("\r\n", "\n")


def bare(line: str) -> str:
    return flat(line).removesuffix("\n")


def ending_near(text: str, position: int) -> str:
    """The ending of the line at `position`, or of the one before if it has none."""
    at = text.find("\n", position)
    if at < 0:
        at = text.rfind("\n")
    return "\r\n" if at > 0 and text[at - 1] == "\r" else "\n"


def carry_over(actual: list[str], old: list[str], new: list[str], changed: list[str], ending: str) -> str:
    """Apply the step from `old` to `new` to the lines that are really there.

    `actual` is `old` as the file has it, and `changed` is `new` as the file should have it. A line that
    the step keeps is copied from the file. Every line takes the ending of the one in its place.
    """
    result = []
    for same, a, b, c, d in runs([*map(bare, old)], [*map(bare, new)]):
        for at, line in enumerate(changed[c:d], a):
            in_place = actual[max(0, min(at, b - 1))] if actual else ""
            result.append(bare(in_place if same else line))
            if line.endswith("\n"):
                result.append(ending_near(in_place, 0) if in_place.endswith("\n") else ending)
    return "".join(result)


def keep_endings(before: str, content: str) -> str:
    """New content for a whole file, with the line endings that the file has. Explicit CRLFs stand."""
    if "\r\n" not in before or "\r\n" in content:
        return content
    old, new = split(before), split(content)
    return carry_over(old, old, new, new, ending_near(before, len(before)))


def diff(before: str, after: str) -> str:
    """It is only for show, so a stray byte is replaced."""
    return clean(unified(LineView.of(before), LineView.of(after)))
