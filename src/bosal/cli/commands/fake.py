"""`bosal fake`: a scripted model on loopback, for any client."""

import os
import signal
import subprocess
from argparse import ArgumentTypeError, Namespace
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from bosal.cli import status
from bosal.cli.child import run_child
from bosal.cli.output import show, show_json, tell
from bosal.cli.parser import Parser
from bosal.core.errors import BosalError, UsageError
from bosal.core.text import count
from bosal.testing.fake import MODEL, FakeProvider
from bosal.testing.scenarios.nodes import read_source
from bosal.testing.scenarios.replies import parse_script
from bosal.testing.script import Raw
from bosal.testing.server import serve

_CANNOT_RUN, _NOT_FOUND = 126, 127


def add_arguments(parser: Parser) -> None:
    parser.usage = "bosal fake SCRIPT [--port N] [--json] [-- COMMAND ...]"
    parser.epilog = (
        "With a command, it runs that with BOSAL_BASE_URL and BOSAL_MODEL set, and fails if replies are left."
    )
    parser.add_argument("script", metavar="SCRIPT", type=Path, help="a YAML list of replies, or a scenario")
    parser.add_argument("--port", metavar="N", type=_port, default=0, help="default: a free one")
    parser.add_json()
    parser.set_defaults(after_dashes=())


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError(f"{text!r} is not a port, from 0 to 65535")
    return int(text)


def run(options: Namespace) -> int:
    command = options.after_dashes
    if command == []:  # With no dashes at all, it is a tuple.
        raise UsageError("There is no command after --.")
    provider = FakeProvider(*parse_script(read_source(options.script), options.script))
    replies = len(provider.script)
    log: list[str] = []

    def answer(method: str, path: str, headers: Mapping[str, str], body: bytes) -> Raw:
        raw = provider.answer(method, path, headers, body)
        note = log.append if command else tell  # A command may own the screen.
        note(f"{method} {path.partition('?')[0]}  {raw.status}  {len(provider.script)} of {replies} left")
        return raw

    with ExitStack() as stack:
        try:
            url = stack.enter_context(serve(answer, options.port))
        except OSError as error:
            raise BosalError(f"Cannot listen on port {options.port}: {error.strerror}.") from error
        if options.json:
            show_json({"url": url, "model": MODEL, "replies": replies, "variables": _variables(url)})
        if command:
            if (code := _run_command(command, _variables(url))) or not provider.script:
                return code
            tell(f"bosal: {command[0]} left {len(provider.script)} of {count(replies, 'reply', 'replies')} unused.")
            tell("\n".join([*log, *provider.rejections]) or "It made no request.")
            return status.FAILED
        if not options.json:
            show(f"Serving {count(replies, 'reply', 'replies')} at {url}. Ctrl+C stops it.\n\n")
            show("\n".join(f"export {name}={value}" for name, value in _variables(url).items()))
        while True:
            signal.pause()


def _variables(url: str) -> dict[str, str]:
    """For bosal, and for the vendors' SDKs. Two of those add the version to the path themselves."""
    root = url.removesuffix("/v1")
    return {
        "BOSAL_BASE_URL": url,
        "BOSAL_MODEL": f"custom/{MODEL}",
        "OPENAI_BASE_URL": url,
        "ANTHROPIC_BASE_URL": root,
        "GOOGLE_GEMINI_BASE_URL": root,
    }


def _run_command(argv: list[str], variables: dict[str, str]) -> int:
    try:
        return run_child(
            lambda: subprocess.Popen(argv, env=os.environ | variables, close_fds=False), _from_the_keyboard
        )
    except OSError as error:
        tell(f"bosal: Cannot run {argv[0]}: {error.strerror}.")
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_RUN


def _from_the_keyboard(number: int) -> bool:
    """In the foreground, Ctrl+C has reached the command already."""
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return number == signal.SIGINT and os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
