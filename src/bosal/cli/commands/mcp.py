"""`bosal mcp`."""

from argparse import Namespace

from bosal.cli.parser import Parser
from bosal.core.errors import UsageError


def add_arguments(parser: Parser) -> None:
    pass


def run(options: Namespace) -> int:
    raise UsageError("`bosal mcp` is not built yet.")
