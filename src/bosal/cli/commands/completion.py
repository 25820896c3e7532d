"""`bosal completion`: a script made from the real parsers. The shell never starts bosal to complete a word."""

from argparse import PARSER, Action, ArgumentParser, Namespace
from typing import get_args

import shtab

from bosal.cli.output import show
from bosal.cli.parser import APP, COMMANDS, Parser, parser_for
from bosal.core.messages import Effort, Mode

_SET_UP = {
    "bash": "bosal completion bash > ~/.bosal.bash    # and in ~/.bashrc: source ~/.bosal.bash",
    "zsh": "bosal completion zsh > ~/.zfunc/_bosal   # and in ~/.zshrc, before compinit: fpath+=(~/.zfunc)",
    "fish": "bosal completion fish > ~/.config/fish/completions/bosal.fish",
}
_WORDS = {"MODE": get_args(Mode), "LEVEL": get_args(Effort)}
"""By metavar. The parser leaves these to be checked as settings."""


def add_arguments(parser: Parser) -> None:
    parser.epilog = "\n  ".join(["set-up, once and after an upgrade:", *_SET_UP.values()])
    parser.add_argument("shell", choices=tuple(_SET_UP), type=str.lower)


def run(options: Namespace) -> int:
    show(shtab.complete(_tree(), options.shell))
    return 0


def _tree() -> ArgumentParser:
    """bosal builds only the parser that it needs, and shtab wants them all under one."""
    root = parser_for(APP)
    root._actions[:] = [action for action in root._actions if action.option_strings]  # A prompt is not completed.
    commands = root.add_subparsers(prog=root.prog, parser_class=ArgumentParser)
    branches = [
        commands.add_parser(name, help=summary, parents=[parser_for(name)], add_help=False)
        for name, summary in COMMANDS.items()
    ]
    for parser in (root, *branches):
        for action in parser._actions:
            _name_values(action)
    return root


def _name_values(action: Action) -> None:
    if action.metavar in _WORDS:
        action.choices = _WORDS[action.metavar]
    elif action.metavar == "DIR":
        vars(action)["complete"] = shtab.DIRECTORY
    elif action.metavar in ("FILE", "PATH", "SCRIPT", "ARGUMENT"):
        vars(action)["complete"] = shtab.FILE
    elif not (action.option_strings or action.choices or action.nargs == PARSER):
        vars(action)["complete"] = {"zsh": "_guard '^-*'"}  # Or zsh takes a flag for this word, and offers nothing.
