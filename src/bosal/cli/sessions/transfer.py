"""`bosal sessions export` and `import`."""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from bosal.cli import status
from bosal.cli.output import show, show_json, tell
from bosal.cli.sessions.options import agreed, named, report
from bosal.config.paths import Home
from bosal.core.errors import UsageError
from bosal.core.text import clean, count, printable
from bosal.session.deleting import delete_copies
from bosal.store import files
from bosal.store.exchange import Imported, export_lines, import_lines
from bosal.store.history import SessionInfo
from bosal.store.protocols import Store

_SUFFIXES = {".md": "markdown", ".markdown": "markdown", ".html": "html", ".htm": "html"}


def export(store: Store, options: Namespace) -> int:
    target = Path(options.output).expanduser() if options.output not in (None, "-") else None
    form = options.format or _SUFFIXES.get(target.suffix.lower() if target else "", "jsonl")
    if options.all and (options.operands or form != "jsonl"):
        raise UsageError("--all exports the whole store as JSONL, so it takes no id and no other format.")
    session = None if options.all else named(store, options)
    if target and target.is_file() and not agreed(options, f"Replace {target}?"):
        return status.FAILED
    pieces: Iterable[bytes]
    if session is None or form == "jsonl":
        pieces = export_lines(store, session.id if session else None)
    else:
        pieces = [_document(store, session, form)]
    if target:
        files.write_privately(target, pieces)
        report(options, {"path": target.absolute(), "format": form}, f"Exported to {target}.")
    elif options.json and form != "jsonl":  # JSONL is JSON already, and must stay what `import` reads.
        show_json({"format": form, "text": b"".join(pieces).decode()})
    else:
        for piece in pieces:
            show(piece.decode())
    return 0


def _document(store: Store, session: SessionInfo, form: str) -> bytes:
    from bosal.view.documents import as_html, as_markdown

    log = store.read(session.id)
    if log.warning:
        tell(f"bosal: {log.warning}")
    return clean((as_html if form == "html" else as_markdown)(session.title, log.entries)).encode()


def take_in(store: Store, options: Namespace) -> None:
    total, deleted = Imported(), partial(delete_copies, Home.find(), store)
    for name in options.operands:
        result = import_lines(
            store, files.lines_of(name), "The input" if name == "-" else name, restore=options.restore, deleted=deleted
        )
        total.include(result)
        total.unreadable_lines += result.unreadable_lines
        total.incomplete += result.incomplete
    if total.unreadable_lines:
        tell(f"bosal: Skipped {count(total.unreadable_lines, 'line')} that this version cannot read.")
    if total.incomplete:
        tell(f"bosal: Part of {', '.join(total.incomplete)} is missing from the export. What is there was imported.")
    report(options, total, "\n".join(_outcomes(store, total)) or "Nothing new.")


def _outcomes(store: Store, total: Imported) -> Iterator[str]:
    titles = {each.id: printable(each.title) for each in store.sessions()}
    for verb, ids in (("Added", total.added), ("Updated", total.updated)):
        yield from (f"{verb} {id}  {titles.get(id, '')}" for id in ids)
    yield from (f"{old} was also continued elsewhere. What was here is now {new}." for old, new in total.moved.items())
    yield from (f"Deleted {id}, as the other home did." for id in total.deleted)
    yield from (f"Left out {id}, which was deleted. --restore brings it back." for id in total.kept_deleted)
