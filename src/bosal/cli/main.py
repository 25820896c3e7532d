"""The entry point: parse, load the one command that is needed, and turn failures into a line and a status."""

import gc
import signal
import sys
from importlib import import_module
from typing import NoReturn


def main() -> NoReturn:
    # Start-up makes many objects and frees few, so collecting during it only costs time.
    gc.disable()
    # httpx imports its own command line, with rich and pygments, wherever click happens to be installed.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    # Until a command takes over the signals, SIGTERM unwinds as Ctrl+C does.
    signal.signal(signal.SIGTERM, _terminate)
    sys.exit(run(sys.argv[1:]))


class _Terminated(KeyboardInterrupt):
    pass


def _terminate(*_: object) -> NoReturn:
    raise _Terminated


def run(argv: list[str]) -> int:
    from bosal.cli import parser, status
    from bosal.core.errors import BosalError, UsageError

    try:
        options = parser.parse(argv)
        command = import_module(f"bosal.cli.commands.{options.command}")
        gc.freeze()
        gc.enable()
        return int(command.run(options))
    except BosalError as error:
        return _fail(argv, str(error), status.USAGE if isinstance(error, UsageError) else status.FAILED)
    except KeyboardInterrupt as stop:
        number = signal.SIGTERM if isinstance(stop, _Terminated) else signal.SIGINT
        return _fail(argv, "Interrupted.", status.of_signal(number))
    except Exception as error:
        return _fail(argv, _crash_report(error), status.FAILED)


def _fail(argv: list[str], message: str, code: int) -> int:
    from bosal.cli import output, result
    from bosal.core.text import clean

    output.tell(f"bosal: {message}")
    # The flags may be the very thing that failed to parse, and a script still needs its result object.
    words = " ".join(argv).lower().replace("=", " ")
    if "--output-format json" in words or "--output-format stream-json" in words:
        output.show_json(result.of_error(clean(message)))
    return code


def _crash_report(error: Exception) -> str:
    import tempfile
    import traceback

    summary = f"Internal error ({type(error).__name__}). The session so far is saved."
    try:
        with tempfile.NamedTemporaryFile(
            "w", prefix="bosal-crash-", suffix=".txt", delete=False, errors="replace"
        ) as file:
            traceback.print_exception(error, file=file)
    except OSError:
        return summary
    return f"{summary} Please report it with {file.name}."
