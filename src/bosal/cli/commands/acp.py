"""`bosal acp`: an editor starts this, and speaks JSON-RPC on its stdin and stdout."""

from argparse import Namespace
from pathlib import Path

import anyio

from bosal.acp import stdio
from bosal.acp.server import Server
from bosal.cli import stdin
from bosal.cli.output import tell
from bosal.cli.parser import TOOL_FLAGS, Parser, overrides, parse
from bosal.cli.signals import Stops
from bosal.config.layers import Overrides
from bosal.runtime.setup import Setup


def add_arguments(parser: Parser) -> None:
    parser.add_settings("--model", "--effort", "--max-turns", "--max-cost", "--append-system-prompt", *TOOL_FLAGS)
    parser.add_argument("--trust", action="store_true", help="accept the config of every project that is opened")
    parser.add_argument("--login", action="store_true", help="the same as `bosal auth login`, for an editor to run")


def run(options: Namespace) -> int:
    if options.login:
        from bosal.cli.commands import auth

        return auth.run(parse(["auth", "login"]))
    if stdin.is_terminal():
        tell("bosal: Waiting for an editor's messages on stdin. Name this command in its settings; Ctrl+D ends it.")
    return anyio.run(_serve, options)


async def _serve(options: Namespace) -> int:
    def load(root: Path | None, more: Overrides) -> Setup:
        return Setup.load({**overrides(options), **more}, root, trusting=options.trust)

    with Stops().caught() as stops, stdio.taken_over() as pipes:
        server = Server(pipes.send, load)
        stops.action = server.stop
        await server.serve(pipes.chunks())
    return stops.status or 0
