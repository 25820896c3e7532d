"""A PDF's text. A small file can take a parser any time and memory, so it runs in a process that can be killed."""

import sys
import time
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryFile

import msgspec

from bosal.workspace.processes import run_checked

SECONDS = 30
SECONDS_FOR_PAGES = 20
"""Then no more are started, so that a long document still gives its first ones."""
_WORKER = Path(__file__).with_name("pdf_worker.py")


@lru_cache(maxsize=1)  # The model reads a long one in several calls.
def text_of(data: bytes, check: Callable[[], None]) -> str:
    """Blocks, until `check` raises. Raises ValueError, whose message goes on from the file's name."""
    deadline = time.monotonic() + SECONDS

    def check_both() -> None:
        check()
        if time.monotonic() > deadline:
            raise ValueError(f"is a PDF that takes over {SECONDS} s to read. Take some pages with pdftotext -f and -l")

    with TemporaryFile() as copy:
        copy.write(data)
        copy.seek(0)
        done = run_checked([sys.executable, "-P", str(_WORKER), str(SECONDS_FOR_PAGES)], check_both, copy)
    if done.returncode:
        raise ValueError("is a PDF that the parser failed on. Try pdftotext")
    pages = msgspec.json.decode(done.stdout, type=list[str | None] | str)
    if isinstance(pages, str):
        raise ValueError(f"is a PDF that {pages}")
    if all(page == "" for page in pages):
        raise ValueError(
            "is a PDF with no text, such as a scan. Make images of its pages with pdftoppm, and read those"
        )
    texts = [page or "[No text. It may be a scan.]" for page in pages if page is not None]
    shown = "".join(f"[Page {number} of {len(pages)}]\n{text}\n" for number, text in enumerate(texts, 1))
    rest = f"[There was no time for the later pages. Take them with pdftotext -f {len(texts) + 1}.]\n"
    return shown + rest * (None in pages)
