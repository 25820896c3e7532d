"""The result of one check. These fields are the whole allow-list, and none takes free text."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from bosal.core.errors import ErrorKind

Outcome = Literal["passed", "failed", "refused"]
FailureKind = ErrorKind | Literal["timeout", "other"]
Name = Annotated[str, Meta(pattern=r"\A[\w.:/@+-]{0,120}\Z")]


class Record(Struct, frozen=True, forbid_unknown_fields=True):
    test: Name
    provider: Name
    model: Name
    version: Name
    date: Annotated[datetime, Meta(tz=True)]
    outcome: Outcome
    error_kind: FailureKind | None = None
    duration_s: float | None = None
    tokens: int | None = None
    source: Name = ""
    """The digest of the source that was tested."""


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def latest(records: Iterable[Record]) -> dict[str, Record]:
    """By test. It goes by date, since a merge can put lines in any order."""
    return {record.test: record for record in sorted(records, key=lambda record: record.date)}
