"""Reads a PDF on stdin, and writes JSON: a list of its pages' texts, or a string that says why there is none.

Its argument is how many seconds it may go on starting pages for. Those that it does not reach are null.
"""

import json
import os
import resource
import sys
import time
from contextlib import suppress
from io import BytesIO

_MOST_PAGES = 2_000
_MOST_CHARS = 8_000_000
_LIMITS = {resource.RLIMIT_AS: 1 << 30, resource.RLIMIT_CPU: 60}
"""The second ends it even if bosal was killed."""
_IN_PARTS = "Take some pages with pdftotext -f and -l"


def _pages(data: bytes, deadline: float) -> list[str | None] | str:
    from pypdf import PdfReader
    from pypdf.errors import DependencyError, FileNotDecryptedError, LimitReachedError

    pages, size = list[str](), 0
    try:
        reader = PdfReader(BytesIO(data))
        if len(reader.pages) > _MOST_PAGES:
            return f"has {len(reader.pages):,} pages, over the limit of {_MOST_PAGES:,}. {_IN_PARTS}"
        for page in reader.pages:
            pages.append(page.extract_text().strip().encode(errors="replace").decode())
            if (size := size + len(pages[-1])) > _MOST_CHARS:
                return f"has over {_MOST_CHARS:,} characters. {_IN_PARTS}"
            if time.monotonic() > deadline:
                break
        return [*pages, *[None] * (len(reader.pages) - len(pages))]
    except FileNotDecryptedError:
        return "is encrypted. Ask the user for a copy with no password"
    except DependencyError:
        return "is encrypted or compressed in a way that bosal cannot read. Try pdftotext"
    except (LimitReachedError, MemoryError):
        return f"unpacks to more than bosal will read. {_IN_PARTS}"
    except Exception as error:  # A damaged file can raise anything in the parser.
        return f"is damaged or cut short ({type(error).__name__}). Try pdftotext"


if __name__ == "__main__":
    os.environ["PATH"] = ""  # Or pypdf would hand some streams to a program that it finds there, outside the sandbox.
    for kind, most in _LIMITS.items():
        with suppress(ValueError, OSError):  # A lower limit is set already, or the system has no such limit.
            resource.setrlimit(kind, (most, most))
    json.dump(_pages(sys.stdin.buffer.read(), time.monotonic() + float(sys.argv[1])), sys.stdout)
