"""Installs a conda package where no conda tool is present: `with_rattler.py CHANNEL PACKAGE PREFIX CACHE`.

It runs in a throwaway environment that has py-rattler and does not have bosal.
"""

import asyncio
import sys
from importlib import import_module
from pathlib import Path


async def install(channel: str, package: str, prefix: str, cache: str) -> None:
    rattler = import_module("rattler")
    records = await rattler.solve(
        [channel],
        [package],
        gateway=rattler.Gateway(cache_dir=Path(cache, "index")),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, target_prefix=prefix, cache_dir=Path(cache), show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(install(*sys.argv[1:]))
    except Exception as error:
        sys.exit(f"error: {' '.join(str(error).split())}")
