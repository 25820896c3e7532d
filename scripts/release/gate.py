"""Whether a version may be released. No I/O."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from bosal.core.errors import UsageError
from bosal.core.text import nearest
from scripts.release.plan import Check
from scripts.release.records import Record, latest


class SignOff(Struct, frozen=True):
    reviewer: str
    time: datetime
    comment: str
    source: str = ""
    """The digest of the source that was reviewed."""


class Release(Struct, frozen=True, forbid_unknown_fields=True):
    version: str
    reviewers: tuple[str, ...] = ()
    """Those named for this release, beside the defaults."""
    sign_offs: tuple[SignOff, ...] = ()
    waived: dict[str, str] = {}
    """Why a provider, target or single check does not apply to this release."""


class Verdict(Struct):
    passed: list[str] = []
    blockers: dict[str, list[str]] = {}
    """Lines under their heading."""
    notes: list[str] = []


def _identity(name: str) -> str:
    return " ".join(name.split()).casefold()


def distinct(names: Iterable[str]) -> tuple[str, ...]:
    """The first spelling of each name."""
    first: dict[str, str] = {}
    for name in filter(str.strip, names):
        first.setdefault(_identity(name), " ".join(name.split()))
    return tuple(first.values())


def with_reviewers(release: Release, names: Iterable[str]) -> Release:
    return replace(release, reviewers=distinct([*release.reviewers, *names]))


def with_sign_off(release: Release, defaults: Sequence[str], sign_off: SignOff) -> Release:
    """A reviewer's later sign-off replaces the earlier one."""
    reviewers = {_identity(name): name for name in distinct([*defaults, *release.reviewers])}
    who = _identity(sign_off.reviewer)
    if who not in reviewers:
        named = ", ".join(reviewers.values()) or "nobody yet"
        raise UsageError(f"{sign_off.reviewer!r} does not review {release.version}. It names {named}.")
    others = [each for each in release.sign_offs if _identity(each.reviewer) != who]
    return replace(release, sign_offs=(*others, replace(sign_off, reviewer=reviewers[who])))


def with_waiver(release: Release, checks: Sequence[Check], scope: str, reason: str) -> Release:
    scopes = sorted({each for check in checks for each in (check.name, check.target, check.provider) if each})
    if scope not in scopes:
        raise UsageError(f"There is no provider or check {scope!r}.{nearest(scope, scopes)}")
    if not reason.strip():
        raise UsageError("A waiver needs a reason.")
    return replace(release, waived=release.waived | {scope: reason})


def judge(
    release: Release, source: str, defaults: Sequence[str], checks: Sequence[Check], records: Sequence[Record]
) -> Verdict:
    """`source` is the digest of what would ship. A record or a sign-off of any other says nothing of it."""
    verdict = Verdict(notes=[f"Waived: {scope} ({reason})" for scope, reason in release.waived.items()])
    results = latest(records) | latest(record for record in records if record.source == source)

    def block(heading: str, line: str) -> None:
        verdict.blockers.setdefault(heading, []).append(line)

    for check in checks:
        if any(map(check.is_within, release.waived)):
            continue
        record = results.get(check.name)
        if record is None:
            block("Not run", check.name)
        elif record.version != release.version:
            block("Recorded for another version", f"{check.name} ({record.version})")
        elif record.source != source:
            block("Not run", f"{check.name} (the source has changed since)")
        elif record.outcome == "failed":
            block("Failed", f"{check.name} ({record.error_kind})" if record.error_kind else check.name)
        elif record.outcome == "refused":  # No change to bosal could lift it, so it must not block for ever.
            verdict.notes.append(f"Refused by the provider's documented rule, so not passed: {check.name}")
        else:
            verdict.passed.append(check.name)
    reviewers = distinct([*defaults, *release.reviewers])
    signed = {_identity(each.reviewer): each.source for each in release.sign_offs}
    for name in reviewers:
        if _identity(name) not in signed:
            block("Not signed", name)
        elif signed[_identity(name)] != source:
            block("Not signed", f"{name} (the source has changed since)")
    if not reviewers:
        verdict.notes.append("No reviewers are named.")
    return verdict


def describe(version: str, verdict: Verdict) -> str:
    lines = [
        line for heading, names in verdict.blockers.items() for line in (f"{heading}:", *map("  {}".format, names))
    ]
    waiting = sum(map(len, verdict.blockers.values()))
    state = f"not met: {waiting} open" if waiting else "met: nothing open"
    return "\n".join([*lines, *verdict.notes, f"The gate for {version} is {state}, {len(verdict.passed)} passed."])
