"""`bosal mcp list`, `check`, `login` and `logout`."""

from argparse import Namespace
from typing import TYPE_CHECKING

import anyio

from bosal.cli import status, stdin
from bosal.cli.output import show, show_json, show_table, tell
from bosal.cli.signals import Stops
from bosal.config.setup import Setup
from bosal.core.errors import UsageError
from bosal.core.text import nearest, printable
from bosal.dispatch.registry import ToolRegistry
from bosal.mcp.definitions import Definition
from bosal.mcp.servers import awaiting_trust, defined, open_servers

if TYPE_CHECKING:
    from bosal.mcp.bearer import Bearer
    from bosal.mcp.report import Report

NONE = "No MCP servers are set up. Add one with `bosal mcp add`, or take over another agent's with `bosal mcp import`."
_LOG_LINES = 8


def names(setup: Setup) -> list[str]:
    return list(dict.fromkeys([*(each.name for each in defined(setup)), *awaiting_trust(setup.config)]))


def no_such_server(setup: Setup, name: str) -> UsageError:
    known = names(setup)
    return UsageError(f"There is no server {name!r}.{nearest(name, known)} Known: {', '.join(known) or 'none'}.")


def target_of(setup: Setup, definition: Definition) -> str:
    for beside, secret in definition.secrets():
        setup.secrets.add(secret, beside)
    return setup.secrets.mask(definition.target)


def list_all(setup: Setup, options: Namespace) -> int:
    """Starts nothing."""
    rows = [
        {
            "name": each.name,
            "status": "disabled" if not each.settings.enabled else "invalid" if each.problem else "enabled",
            "type": each.settings.type,
            "target": target_of(setup, each),
            "source": each.source,
            "error": each.problem,
        }
        for each in defined(setup)
    ]
    for name, file in awaiting_trust(setup.config).items():
        rows.append({"name": name, "status": "untrusted", "type": "", "target": "", "source": file, "error": ""})
    if options.json:
        show_json(rows)
    elif rows:
        show_table([[row["name"], row["status"], row["error"] or row["target"], row["source"]] for row in rows])
    else:
        tell(NONE)
    return 0


def check(setup: Setup, options: Namespace) -> int:
    for name in set(options.words) - set(names(setup)):
        raise no_such_server(setup, name)
    stops = Stops()
    reports = anyio.run(_tried, setup, options.words, stops)
    if stops.status:
        return stops.status
    if options.json:
        show_json(reports)
    elif reports:
        show(printable("\n".join(line for each in reports for line in _lines(each, with_tools=bool(options.words)))))
    else:
        tell(NONE)
    return 0 if all(each.status in ("connected", "disabled") for each in reports) else status.FAILED


async def _tried(setup: Setup, only: list[str], stops: Stops) -> list["Report"]:
    environ = setup.environ_without_keys()
    with stops.caught():
        async with open_servers(setup, ToolRegistry(), environ, lambda _: None, only=only) as servers:
            with anyio.CancelScope() as scope:
                stops.action = scope.cancel
                await servers.ready(patient=True)
            return [each for each in servers.reports() if not only or each.name in only]


def _lines(report: "Report", *, with_tools: bool) -> list[str]:
    if report.status == "connected":
        head, details = f"connected, {report.offering}", [*report.warnings, *(report.tools if with_tools else ())]
    else:
        printed = report.log.split("\n")[-_LOG_LINES:] if "\n" in report.log else []
        head, details = report.status, [report.error, *(f"| {line}" for line in printed)]
    return [f"{report.name}: {head}", *(f"  {line}" for line in details if line)]


def _remote(setup: Setup, name: str) -> tuple[Definition, "Bearer"]:
    from bosal.mcp.bearer import Bearer

    found = next((each for each in defined(setup) if each.name == name), None)
    if found is None and name in awaiting_trust(setup.config):
        raise UsageError(f"{name} is the project's, and the project is not trusted. See `bosal config trust`.")
    if found is None:
        raise no_such_server(setup, name)
    if found.problem or not found.settings.url:
        raise UsageError(f"{name}: {found.problem or 'It is a command, so it has no sign-in. Give it keys in env.'}")
    return found, Bearer(found.settings.url, setup.home, setup.environ, setup.secrets)


def login(setup: Setup, options: Namespace) -> int:
    from bosal.auth.sign_in import open_browser
    from bosal.mcp.login import log_in

    server, bearer = _remote(setup, options.words[0])
    if "authorization" in server.settings.headers:
        raise UsageError(f"{server.name} has an Authorization header, which is used in place of a sign-in.")

    def announce(url: str) -> None:
        opened = stdin.is_terminal() and open_browser(url, setup.environ)
        tell(f"{'If no browser opens, use' if opened else 'Open'} this link to sign in:\n\n{url}\n")
        tell("A browser on another machine ends on a page that does not load. Paste that page's address here.")

    async def sign_in() -> str:
        return await bearer.save(await log_in(server.settings, show=announce, pasted=stdin.next_line, warn=tell))

    where = anyio.run(sign_in)
    if options.json:
        show_json({"name": server.name, "saved_in": where})
    else:
        show(f"Signed in to {server.name}. Saved in {where}.")
    return 0


def logout(setup: Setup, options: Namespace) -> int:
    server, bearer = _remote(setup, options.words[0])
    removed = bearer.forget()
    if options.json:
        show_json({"name": server.name, "removed": removed})
    else:
        show(f"Removed the sign-in to {server.name}." if removed else f"Nothing was saved for {server.name}.")
    return 0
