"""The commands and their flags."""

import argparse
import re
from typing import Any, NoReturn, get_args

from bosal import __version__
from bosal.config.layers import Overrides
from bosal.config.schema import Key
from bosal.core.errors import UsageError
from bosal.core.messages import Effort, Mode
from bosal.core.text import nearest

APP = "app"
"""What runs when no command is named."""
_SETTING_FLAGS: dict[str, tuple[Key, dict[str, Any]]] = {
    "--model": (("model",), {"metavar": "PROVIDER/ID", "help": "default: BOSAL_MODEL"}),
    "--effort": (("effort",), {"metavar": "LEVEL", "help": f"how hard it thinks: {', '.join(get_args(Effort))}"}),
    "--max-turns": (("limits", "turns"), {"metavar": "N", "help": "most model requests per prompt"}),
    "--max-cost": (("limits", "cost"), {"metavar": "USD", "help": "most dollars per prompt"}),
    "--append-system-prompt": (("append_system_prompt",), {"metavar": "TEXT", "help": "add to the system prompt"}),
    "--mode": (
        ("mode",),
        {"metavar": "MODE", "help": f"what runs without asking: {', '.join(get_args(Mode))} (default: auto)"},
    ),
    "--add-dir": (("add_dirs",), {"metavar": "DIR", "action": "append", "help": "another folder to write in"}),
    "--allow": (("allow",), {"metavar": "RULE", "action": "append", "help": "such as 'Bash(make *)'"}),
    "--deny": (("deny",), {"metavar": "RULE", "action": "append", "help": "such as 'Read(./.env)'"}),
}
_TOOL_FLAGS = ("--mode", "--add-dir", "--allow", "--deny")


class Parser(argparse.ArgumentParser):
    def __init__(self, name: str, description: str, epilog: str | None = None) -> None:
        super().__init__(
            "bosal" if name == APP else f"bosal {name}",
            description=description,
            epilog=epilog,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,  # A later flag could make a script's abbreviation ambiguous.
        )
        self.set_defaults(command=name)

    def error(self, message: str) -> NoReturn:
        hint = ""
        if unknown := re.match(r"unrecognized arguments: ([^\s=]+)", message):
            flags = list(self._option_string_actions)
            hint = nearest(unknown[1], flags) if unknown[1][0] == "-" else " Put quotes around a prompt with spaces."
        raise UsageError(f"{message[0].upper()}{message[1:]}.{hint} See `{self.prog} --help`.")

    def add_settings(self, *flags: str) -> None:
        for flag in flags:
            self.add_argument(flag, dest=flag, **_SETTING_FLAGS[flag][1])

    def add_session(self) -> None:
        self.add_argument("session", metavar="ID", nargs="?", help="default: this project's latest")

    def add_trust(self) -> None:
        self.add_argument("--trust", action="store_true", help="accept this project's config for this run")

    def add_json(self) -> None:
        self.add_argument("--json", action="store_true", help="print JSON")

    def add_agent_flags(self) -> None:
        self.add_settings(*_SETTING_FLAGS)
        self.add_trust()
        which = self.add_mutually_exclusive_group()
        which.add_argument(
            "-c", "--continue", dest="resume", action="store_const", const="", help="this project's latest session"
        )
        which.add_argument("-r", "--resume", metavar="ID", type=_not_empty, help="the session whose id starts with ID")


def _not_empty(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("the id is empty")
    return text


def _app(parser: Parser) -> None:
    parser.add_argument("prompt", metavar="PROMPT", nargs="?", default="", help="send this at once")
    parser.add_argument("-p", "--print", action="store_true", help="the same as `bosal run`")
    parser.add_argument("--plain", action="store_true", help="print lines, for screen readers and simple terminals")
    parser.add_argument("--version", action="version", version=f"bosal {__version__}")
    parser.add_agent_flags()


def _run(parser: Parser) -> None:
    parser.add_argument(
        "prompt", metavar="PROMPT", nargs="?", default="", help="piped input is added; - reads it all from stdin"
    )
    parser.add_argument("--output-format", choices=("text", "json", "stream-json"), default="text", type=str.lower)
    parser.add_argument("--yes", action="store_true", help="fetch llama.cpp if a local/ model needs it")
    parser.add_agent_flags()


_SESSION_ACTIONS = """actions:
  list               this project's, latest first (the default)
  search WORDS       those with a title or an entry that holds every word
  fork [ID]          copy one, to go on from it another way
  rename ID TITLE
  delete ID...
  export [ID]        one, by default this project's latest, or with --all the whole store
  import FILE...     merge JSONL exports into this store; - reads stdin
  usage              disk space used by sessions, artifacts, checkpoints and the cache
  salvage            rebuild a damaged store from every intact entry"""


def _sessions(parser: Parser) -> None:
    parser.epilog = _SESSION_ACTIONS
    actions = [line.split()[0] for line in _SESSION_ACTIONS.splitlines()[1:]]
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


def _memory(parser: Parser) -> None:
    parser.add_argument("action", nargs="?", choices=("list", "add", "edit", "remove"), default="list", type=str.lower)
    parser.add_argument("operands", metavar="ARGUMENT", nargs="*", help="add TEXT, edit ID [TEXT] or remove ID")
    parser.add_argument("--user", action="store_true", help="your notes for every project, not this project's")
    parser.add_argument("--yes", action="store_true", help="remove without asking")
    parser.add_json()


def _context(parser: Parser) -> None:
    parser.add_session()
    parser.add_settings("--model")
    parser.add_json()


def _trace(parser: Parser) -> None:
    parser.add_session()
    parser.add_trust()
    parser.add_json()


def _auth(parser: Parser) -> None:
    parser.add_argument("action", nargs="?", choices=("login", "status", "logout"), default="status", type=str.lower)
    parser.add_argument("provider", metavar="PROVIDER", nargs="?", help="its key is asked for, or read from stdin")
    parser.add_argument("extra", nargs="*", help=argparse.SUPPRESS)  # May be a key, which argparse would echo.
    parser.add_json()


def _explain(parser: Parser) -> None:
    parser.add_argument("line", metavar="COMMAND", help="in quotes; it is not run")
    parser.add_settings(*_TOOL_FLAGS)
    parser.add_trust()
    parser.add_json()


def _undo(parser: Parser) -> None:
    parser.add_session()
    parser.add_argument("--only", choices=("files", "conversation"), type=str.lower, help="default: both")
    parser.add_argument("--turns", metavar="N", type=int, default=1, help="how many prompts to go back")
    parser.add_argument("--redo", action="store_true", help="put back what was undone")
    parser.add_argument("--dry-run", action="store_true", help="show what would be restored, and the storage used")
    parser.add_argument("--yes", action="store_true", help="restore without asking, except where you changed a file")
    parser.add_argument("--force", action="store_true", help="with --yes, restore those files too")
    parser.add_json()


def _models(parser: Parser) -> None:
    parser.add_argument("provider", metavar="PROVIDER", nargs="?", help="default: every one that is ready to use")
    parser.add_trust()
    parser.add_json()


def _config(parser: Parser) -> None:
    actions = ("show", "get", "set", "unset", "trust")
    parser.add_argument("action", nargs="?", choices=actions, default="show", type=str.lower)
    parser.add_argument("key", metavar="KEY", nargs="?", help="such as limits.turns")
    parser.add_argument("value", metavar="VALUE", nargs="?")
    parser.add_argument("--project", action="store_true", help="change .bosal/config.toml, not your own file")
    parser.add_argument("--all", action="store_true", help="also show the built-in providers' values")
    parser.add_argument("--yes", action="store_true", help="trust without asking")
    parser.add_json()


def _doctor(parser: Parser) -> None:
    parser.add_settings("--model")
    parser.add_trust()
    parser.add_json()


def _tool(parser: Parser) -> None:
    parser.add_argument("name", metavar="NAME", nargs="?", help="without it, list the tools")
    parser.add_argument(
        "arguments", metavar="ARGUMENT", nargs="*", help="one JSON object, - for stdin, or KEY=VALUE pairs"
    )
    parser.add_argument("--yes", action="store_true", help="approve the call if it would ask")
    parser.add_argument("--debug", action="store_true", help="show each stage on stderr")
    parser.add_settings(*_TOOL_FLAGS)
    parser.add_trust()
    parser.add_json()


COMMANDS = {
    "run": ("do one task without the app; the answer goes to stdout", _run),
    "demo": ("watch the real tools fix a scratch project, with a scripted model", lambda _: None),
    "sessions": ("list, search, fork, rename, delete, export or import sessions", _sessions),
    "trace": ("show a session's requests and calls, with stages, times and tokens", _trace),
    "context": ("show where a session's window goes, and why the cache missed", _context),
    "memory": ("list, add, edit or remove the notes that last across sessions", _memory),
    "tool": ("call one tool, the way the model does", _tool),
    "undo": ("take back a session's last turn, with what its commands changed", _undo),
    "explain": ("say whether a command would run, and by which rule", _explain),
    "models": ("list models, with their windows and prices", _models),
    "config": ("show each setting and its source, or change one", _config),
    "doctor": ("check the keys, the endpoint, tool support and the terminal", _doctor),
    "auth": ("save a key or sign in, show what is in use, or log out", _auth),
}


def parser_for(name: str) -> Parser:
    if name == APP:
        listing = "\n".join(f"  {each:<10}{summary}" for each, (summary, _) in COMMANDS.items())
        parser = Parser(APP, "A terminal coding agent. With no command, opens the app.", f"commands:\n{listing}")
        _app(parser)
        return parser
    summary, configure = COMMANDS[name]
    parser = Parser(name, f"{summary[0].upper()}{summary[1:]}.")
    configure(parser)
    return parser


def parse(argv: list[str]) -> argparse.Namespace:
    name, rest = _command(argv)
    parser = parser_for(name)
    options = parser.parse_args(rest) if "--" in rest else parser.parse_intermixed_args(rest)
    if name == APP and options.prompt and " " not in options.prompt and "--" not in rest:
        from difflib import get_close_matches

        for close in get_close_matches(options.prompt, COMMANDS, n=1, cutoff=0.8):
            raise UsageError(f"Did you mean `bosal {close}`? To send the word as a prompt, put -- before it.")
    return options


def _command(argv: list[str]) -> tuple[str, list[str]]:
    """The command is the first word that is neither a flag nor a flag's value."""
    first = None
    for at, word in enumerate(argv[: argv.index("--")] if "--" in argv else argv):
        if at and argv[at - 1] in (*_SETTING_FLAGS, "-r", "--resume", "--output-format"):
            continue
        if word in ("-p", "--print"):
            return "run", argv[:at] + argv[at + 1 :]
        if first is None and not word.startswith("-"):
            first = word
            if word in COMMANDS:
                return word, argv[:at] + argv[at + 1 :]
    return APP, argv


def overrides(options: argparse.Namespace) -> Overrides:
    given = vars(options)
    return {flag: (key, given[flag]) for flag, (key, _) in _SETTING_FLAGS.items() if given.get(flag) is not None}
