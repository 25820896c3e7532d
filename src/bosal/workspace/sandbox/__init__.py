"""Confining commands with what the operating system offers."""


class Sandbox:
    """SEAM: to be replaced."""

    kind = ""
    """Which one is in force, or "" for none. Probed at first use."""
    gaps: tuple[str, ...] = ()
    """What it cannot enforce here, a sentence each."""
