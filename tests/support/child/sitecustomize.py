"""Loaded, through PYTHONPATH, by every Python process that an offline test starts."""

import os
import sys

from offline_guard import network_offence


def _guard(event, args):
    if offence := network_offence(event, args):
        os.write(2, f"An offline test's child process {offence}.\n".encode())
        os._exit(99)


sys.addaudithook(_guard)
