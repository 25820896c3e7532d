"""`bosal sessions`."""

import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import closing

from bosal.cli.parser import Parser
from bosal.cli.sessions import browsing, editing, transfer, upkeep
from bosal.cli.sessions.options import store_setting
from bosal.config.paths import Home
from bosal.core.errors import UsageError
from bosal.store.open import open_store
from bosal.store.protocols import Store

_FLAGS = {
    "all": ("list", "search", "export"),
    "limit": ("list", "search"),
    "format": ("export",),
    "output": ("export",),
    "restore": ("import",),
}


_USAGE = """actions:
  list               this project's, latest first (the default)
  search WORDS       those with a title or an entry that holds every word
  fork [ID]          copy one, to go on from it another way
  rename ID TITLE
  delete ID...
  export [ID]        one, by default this project's latest, or with --all the whole store
  import FILE...     merge JSONL exports into this store; - reads stdin
  usage              disk space used by sessions, artifacts, checkpoints and the cache
  salvage            rebuild a damaged store from every intact entry"""


def add_arguments(parser: Parser) -> None:
    parser.epilog = _USAGE
    actions = [line.split()[0] for line in _USAGE.splitlines()[1:]]
    parser.add_argument("action", metavar="ACTION", nargs="?", choices=actions, default="list", type=str.lower)
    parser.add_argument("operands", metavar="ARGUMENT", nargs="*")
    parser.add_argument("--all", action="store_true", help="of every project")
    parser.add_argument(
        "--limit", metavar="N", type=int, help="most sessions to show (default: all, or 20 in a search)"
    )
    parser.add_argument(
        "--format", choices=("jsonl", "markdown", "html"), type=str.lower, help="default: by --output's name, or jsonl"
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="export to this file, not to stdout")
    parser.add_argument("--restore", action="store_true", help="import even the sessions that were deleted here")
    parser.add_argument("--yes", action="store_true", help="delete, salvage or replace a file without asking")
    parser.add_trust()
    parser.add_json()


def run(options: Namespace) -> int:
    action, form, least, most = _ACTIONS[options.action]
    if not least <= len(options.operands) <= most:
        raise UsageError(f"Use it as `bosal sessions {f'{options.action} {form}'.strip()}`.")
    for flag, actions in _FLAGS.items():
        if getattr(options, flag) and options.action not in actions:
            raise UsageError(f"--{flag} does not go with `bosal sessions {options.action}`.")
    if options.limit is not None and not 0 < options.limit < 2**31:
        raise UsageError("--limit must be a positive number.")
    if action is None:
        return upkeep.salvage(options)
    with closing(open_store(Home.find(), store_setting(options))) as store:
        return action(store, options) or 0


_ANY = sys.maxsize
_ACTIONS: dict[str, tuple[Callable[[Store, Namespace], int | None] | None, str, int, int]] = {
    "list": (browsing.list_all, "", 0, 0),
    "search": (browsing.search, "WORDS", 1, _ANY),
    "fork": (editing.fork, "[ID]", 0, 1),
    "rename": (editing.rename, "ID TITLE", 2, _ANY),
    "delete": (editing.delete, "ID...", 1, _ANY),
    "export": (transfer.export, "[ID]", 0, 1),
    "import": (transfer.take_in, "FILE...", 1, _ANY),
    "usage": (upkeep.usage, "", 0, 0),
    "salvage": (None, "", 0, 0),  # The store may not open.
}
"""What runs, and the operands that it takes: their form, and the least and most of them."""
