"""Leave out a part of Textual that bosal never uses and that is slow to load."""

import sys
from types import ModuleType

_NAMES = ("CommandListItem", "CommandPalette", "DiscoveryHit", "Hit", "Hits", "Provider", "SimpleProvider")


def skip_command_palette() -> None:
    """Call it before Textual is imported, and only in bosal's own process.

    `textual.app` imports the palette even where it is switched off, and with it the tree, input and select
    widgets: about a tenth of the time to the first frame. Only its names are needed at import.
    """
    stand_in = ModuleType("textual.command")
    vars(stand_in).update({name: type(name, (), {}) for name in _NAMES})
    sys.modules.setdefault(stand_in.__name__, stand_in)
