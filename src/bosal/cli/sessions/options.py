"""What the actions take from the command line: the store, a session, consent and the form of the output."""

import os
import sys
from argparse import Namespace

from bosal.cli import stdin
from bosal.cli.output import show_either, tell
from bosal.config import layers
from bosal.config.paths import Home, current_folder
from bosal.core.errors import UsageError
from bosal.skills.places import places
from bosal.skills.trust import trust_requests
from bosal.store.history import SessionInfo
from bosal.store.protocols import Store


def store_setting(options: Namespace) -> str:
    home, root = Home.find(), current_folder()
    asked = trust_requests(places(root, home, os.environ), root)  # Trust is given to the whole, or not at all.
    return layers.load(home, root, os.environ, {}, trusting=options.trust, also_asked=asked).settings.store


def named(store: Store, options: Namespace) -> SessionInfo:
    return store.find(str(current_folder()), next(iter(options.operands), None))


def report(options: Namespace, value: object, text: str) -> None:
    show_either(value, text, as_json=options.json)


def agreed(options: Namespace, question: str) -> bool:
    if options.yes:
        return True
    if not sys.stdin.isatty():
        raise UsageError(f"{question} There is no terminal to ask on, so add --yes.")
    if not (yes := stdin.agrees(question)):
        tell("Nothing was changed.")
    return yes
