"""Showing what a project asks for, before any of it takes effect."""

from argparse import Namespace

from bosal.cli.parser import overrides
from bosal.runtime.setup import Setup


def setup_after_asking(options: Namespace) -> Setup:
    """SEAM: to be replaced."""
    return Setup.load(overrides(options), trusting=options.trust)
