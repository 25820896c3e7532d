"""`bosal sessions usage` and `salvage`."""

from argparse import Namespace

from bosal.cli import status
from bosal.cli.output import show_json, show_table
from bosal.cli.sessions.options import agreed, report, store_setting
from bosal.config.paths import Home
from bosal.core.errors import UsageError
from bosal.core.text import count
from bosal.store import files
from bosal.store.open import is_sqlite
from bosal.store.protocols import Store


def usage(store: Store, options: Namespace) -> None:
    home, used = Home.find(), store.usage()
    folders = {"checkpoints": home.data / "checkpoints", "cache": home.cache}
    parts: dict[str, dict[str, object]] = {
        "store": {"bytes": used.disk_bytes, "location": store.location},
        "sessions": {"bytes": used.session_bytes, "count": used.sessions},
        "artifacts": {"bytes": used.artifact_bytes, "count": used.artifacts},
        **{name: {"bytes": files.disk_use(folder), "location": str(folder)} for name, folder in folders.items()},
    }
    if options.json:
        show_json(parts)
        return
    show_table(
        [
            [f"  {name}" if "count" in part else name, *(_amount(key, value) for key, value in part.items())]
            for name, part in parts.items()
        ]
    )


def _amount(key: str, value: object) -> str:
    if not isinstance(value, int):
        return str(value)
    if key != "bytes":
        return f"{value:,}"
    size, unit = next(((size, unit) for size, unit in ((1e9, "GB"), (1e6, "MB")) if value >= size), (1e3, "kB"))
    return f"{value / size:.1f} {unit}".rjust(8)


def salvage(options: Namespace) -> int:
    from bosal.store.salvage import salvage as rebuild

    if not is_sqlite(store_setting(options)):
        raise UsageError("Only the SQLite store can be salvaged, and the setting `store` names another.")
    path = Home.find().sessions_file
    if not agreed(options, f"Quit every other bosal first. Rebuild {path}, and keep the old file beside it?"):
        return status.FAILED
    saved = rebuild(path)
    amounts = f"{count(saved.entries, 'entry', 'entries')} of {count(saved.sessions, 'session')}"
    lines = [f"Salvaged {amounts}, {count(saved.artifacts, 'artifact')} and {count(saved.notes, 'note')}."]
    lines += [f"Session {id} has lost entries." for id in saved.incomplete]
    report(options, saved, "\n".join([*lines, f"The old file is now {saved.damaged_file}."]))
    return 0
