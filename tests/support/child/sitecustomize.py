"""Loaded, through PYTHONPATH, by every Python process that an offline test starts."""

import os
import sys

from offline_guard import network_offence


def _guard(event, args):
    if offence := network_offence(event, args):
        os.write(2, f"An offline test's child process {offence}.\n".encode())
        os._exit(99)


sys.addaudithook(_guard)

# Only the development tools bring click. With it, httpx loads its own command line, and so rich and pygments.
if any(os.path.basename(word) == "bosal" for word in sys.orig_argv[1:3]):
    sys.modules["click"] = None
