"""`bosal mcp add`, `remove` and `import`."""

import re
from argparse import Namespace
from pathlib import Path

from bosal.cli import status, stdin
from bosal.cli.output import show, show_json, table, tell
from bosal.cli.server_states import no_such_server, target_of
from bosal.config.mcp import ServerSettings
from bosal.config.setup import Setup
from bosal.core.errors import UsageError
from bosal.core.text import clean, count, nearest
from bosal.mcp import importing, saving
from bosal.mcp.definitions import define
from bosal.mcp.servers import defined
from bosal.secrets.shapes import SHORTEST, is_ordinary

_NEEDS_TRUST = "The project's servers start once you accept them with `bosal config trust`."


def add(setup: Setup, options: Namespace) -> int:
    name, first, *rest = map(clean, options.words)
    if not re.fullmatch(r"[A-Za-z0-9_.-]+", name):
        raise UsageError(
            "The server's name comes first, and holds only letters, digits, dots, hyphens and underscores."
        )
    env, headers = _pairs(options.env, "=", "--env KEY=VALUE"), _pairs(options.header, ":", "--header 'NAME: VALUE'")
    is_url = "://" in first or options.transport in ("http", "sse")
    if (rest or env) if is_url else headers:
        raise UsageError("A URL takes --header, and a command takes arguments and --env.")
    command, url = ("", first) if is_url else (first, "")
    settings = ServerSettings(options.transport or "", command, tuple(rest), env, url=url, headers=headers)
    file = saving.file_for(setup, options.scope or "user")
    if problem := _obstacle(setup, file, name, settings):
        raise UsageError(f"{name} was not added. {problem}")
    saving.add(setup, file, name, settings)
    if options.json:
        show_json({"name": name, "source": str(file)})
    else:
        show(f"Added {name} to {file}.")
    tell(_NEEDS_TRUST if options.scope == "project" else f"Try it with `bosal mcp check {name}`.")
    return 0


def _pairs(words: list[str], between: str, form: str) -> dict[str, str]:
    pairs = [clean(word).partition(between) for word in words]
    if not all(name.strip() and found for name, found, _ in pairs):
        raise UsageError(f"Write: {form}")  # Without the word, which may be a key.
    return {name.strip(): value.strip() for name, _, value in pairs}


def _alike(name: str) -> str:
    """Editing a file forgives these differences, so it would merge two such servers."""
    return name.lower().replace("-", "_")


def _obstacle(setup: Setup, file: Path, name: str, settings: ServerSettings) -> str:
    for other in (each for each in saving.names_in(file) if _alike(each) == _alike(name)):
        return f"{file} already has {other}."
    values = (value for _, value in define(name, "", settings, {}).secrets())
    # A short word, as in `--sort-key name`, is too likely no key to refuse the server for.
    has_key = any(len(value) >= SHORTEST or not is_ordinary(value) for value in values)
    if file == saving.file_for(setup, "project") and has_key:
        return "A project's file gets committed, so it is no place for a key. Write '${VARIABLE}' for it."
    if settings == importing.SWITCHED_OFF:
        return ""
    definition = define(name, str(file), settings, setup.environ)
    return "" if definition.unset else definition.problem  # A variable may be set by the time it starts.


def remove(setup: Setup, options: Namespace) -> int:
    name = options.words[0]
    if not (files := saving.files_with(setup, name, options.scope)):
        raise UsageError(f"{name} is not in that scope.") if options.scope else no_such_server(setup, name)
    if len(files) > 1 and not options.scope:
        raise UsageError(f"{name} is in {' and '.join(map(str, files))}. Choose with --scope.")
    for file in files:
        saving.remove(setup, file, name)
    _forget_sign_in(setup, name, files)
    if options.json:
        show_json({"name": name, "sources": [*map(str, files)]})
    else:
        show(f"Removed {name} from {' and '.join(map(str, files))}.")
    return 0


def _forget_sign_in(setup: Setup, name: str, files: list[Path]) -> None:
    """`logout` needs the name, so it could not do this later. Another server may share the address."""
    servers = defined(setup)
    for url in (each.settings.url for each in servers if each.name == name and Path(each.source) in files):
        if url and sum(each.settings.url == url for each in servers) == 1:
            from bosal.mcp.bearer import Bearer

            Bearer(url, setup.home, setup.environ, setup.secrets).forget()


def take_over(setup: Setup, options: Namespace) -> int:
    """The other agents' files are only read, and a server that bosal has is never replaced."""
    known = list(importing.AGENTS)
    agents = [word.lower().removesuffix("-code") for word in options.words] or known
    for agent in set(agents) - set(known):
        raise UsageError(f"bosal cannot import from {agent!r}.{nearest(agent, known)} It knows {', '.join(known)}.")
    if options.scope:
        raise UsageError("An imported server keeps the scope that it had, so import takes no --scope.")
    skipped: list[str] = []
    new: dict[tuple[Path, str], importing.Found] = {}
    for found in [each for agent in agents for each in importing.find(agent, setup.root, setup.environ, skipped)]:
        file = saving.file_for(setup, found.scope)
        earlier = new.get((file, _alike(found.name)))
        problem = (
            f"{earlier.file} has one of that name." if earlier else _obstacle(setup, file, found.name, found.settings)
        )
        if problem:
            skipped.append(f"{found.file}: {found.name}: {problem}")
        else:
            new[file, _alike(found.name)] = found
    for problem in skipped:
        tell(f"bosal: Skipped {problem}")
    if new and not (options.json and options.yes):
        (tell if options.json else show)(table([_row(setup, each) for each in new.values()]))
    if new and not options.yes and not _agreed(len(new)):
        return status.FAILED
    for (file, _), found in new.items():
        saving.add(setup, file, found.name, found.settings)
    if options.json:
        added = [{"name": each.name, "from": str(each.file), "source": str(file)} for (file, _), each in new.items()]
        show_json({"imported": added, "skipped": skipped})
    else:
        show(f"Imported {count(len(new), 'server')}." if new else f"Found no new servers in {', '.join(agents)}.")
    if any(file == saving.file_for(setup, "project") for file, _ in new):
        tell(_NEEDS_TRUST)
    return 0


def _row(setup: Setup, found: importing.Found) -> list[str]:
    target = target_of(setup, define(found.name, "", found.settings, {}))
    return [found.name, found.scope, target if found.settings.enabled else f"(off) {target}", str(found.file)]


def _agreed(number: int) -> bool:
    if not stdin.is_terminal():
        raise UsageError("Add --yes to import these without a terminal.")
    return stdin.agrees(f"Import {count(number, 'server')}?")
