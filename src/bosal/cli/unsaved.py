"""Ending a command whose sessions may not all have been saved."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from bosal.cli.output import tell

if TYPE_CHECKING:
    from bosal.store.rescue import Unsaved


@contextmanager
def naming_unsaved(unsaved: Sequence["Unsaved"]) -> Iterator[None]:
    """`unsaved` grows during the block. However that ends, the user learns where the entries went."""
    try:
        yield
    finally:
        for each in unsaved:
            tell(f"bosal: {each.message}")


def any_lost(unsaved: Sequence["Unsaved"]) -> bool:
    """Entries that reached a file fail no command, or none would ever succeed in a read-only home."""
    return any(each.file is None for each in unsaved)
