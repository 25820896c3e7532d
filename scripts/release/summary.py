"""docs/qa/README.md, which is made from the records."""

from collections.abc import Sequence

from scripts.release.plan import Check
from scripts.release.records import Record, latest

_COLUMNS = ("Check", "Outcome", "Model", "Version", "Source", "Date", "Seconds", "Tokens")


def render(checks: Sequence[Check], records: Sequence[Record]) -> str:
    results = latest(records)
    providers = dict.fromkeys(check.provider for check in checks if check.provider)
    passed = {record.test for record in records if record.outcome == "passed"}
    tried = {check.provider for check in checks if check.name in passed}
    rows = [_COLUMNS, ("---",) * len(_COLUMNS), *(_row(check, results.get(check.name)) for check in checks)]
    lines = [
        "# QA results",
        "",
        "The latest result of each live test and checklist. [Releasing](releasing.md) says how to run them.",
        "This page is generated from `records.jsonl` by `make release ARGS=summary`.",
        "A provider counts as tried once one of its checks has passed.",
        "",
        f"- Tried live: {', '.join(name for name in providers if name in tried) or 'none'}.",
        f"- Never tried live: {', '.join(name for name in providers if name not in tried) or 'none'}.",
        "",
        *(f"| {' | '.join(row)} |" for row in rows),
    ]
    return "\n".join(lines) + "\n"


def _row(check: Check, record: Record | None) -> tuple[str, ...]:
    if record is None:
        return (check.name, "not run", "", "", "", "", "", "")
    return (
        check.name,
        f"{record.outcome} ({record.error_kind})" if record.error_kind else record.outcome,
        record.model,
        record.version,
        record.source,
        record.date.date().isoformat(),
        "" if record.duration_s is None else f"{record.duration_s:.1f}",
        "" if record.tokens is None else f"{record.tokens:,}",
    )
