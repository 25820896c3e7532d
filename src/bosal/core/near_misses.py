"""Names that a Markdown file gets by mistake, as when Notepad adds `.txt`."""

import re

_MISSED = re.compile(r"(?i)([^.].*?)(?:(?:\.md)?\.(?:txt|rtf|docx?|markdown|mdc|mdx)|\.md\.md|\.md +)")


def meant_as_markdown(name: str) -> str:
    """The name that was probably meant, or "" if this is no such mistake."""
    return f"{match[1]}.md" if (match := _MISSED.fullmatch(name)) else ""
