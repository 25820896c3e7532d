"""Which secrets are kept out of the log."""

from bosal.core.events import Event
from bosal.runtime.setup import Setup


class Masker:
    """SEAM: to be replaced."""

    def __call__(self, event: Event) -> list[Event]:
        return [event]


def masker_for(setup: Setup) -> Masker:
    return Masker()
