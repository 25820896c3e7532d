"""Build the sdist and, from it, the wheel. Print what each holds, and fail if that is not the tracked source.

The allow-list is `tool.hatch.build.include` in pyproject.toml.
"""

import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
# hatchling adds these to every sdist.
SDIST_EXTRAS = {".gitignore", "LICENSE", "PKG-INFO", "README.md", "pyproject.toml"}


def faults(tracked: set[str], sdist: set[str], wheel: set[str]) -> list[str]:
    installed = {f"src/{name}" for name in wheel if ".dist-info/" not in name}
    found = []
    for kind, held in (("sdist", sdist - SDIST_EXTRAS), ("wheel", installed)):
        found += [f"The {kind} lacks {name}. Add it to the allow-list." for name in sorted(tracked - held)]
        found += [f"The {kind} holds {name}, which is not tracked source." for name in sorted(held - tracked)]
    return found


def main() -> int:
    dist = ROOT / "dist"
    shutil.rmtree(dist, ignore_errors=True)
    uv = Path(sys.executable).with_name("uv")
    subprocess.run([uv, "build", "--quiet", "--offline", "--no-build-isolation"], cwd=ROOT, check=True)
    (sdist,), (wheel,) = dist.glob("*.tar.gz"), dist.glob("*.whl")
    with tarfile.open(sdist) as tar, zipfile.ZipFile(wheel) as zipped:
        contents = {sdist: {name.partition("/")[2] for name in tar.getnames()}, wheel: set(zipped.namelist())}
    for archive, names in contents.items():
        print(f"{archive.name}: {len(names)} files, {archive.stat().st_size // 1024} KiB", *sorted(names), sep="\n  ")

    tracked = subprocess.check_output(["git", "ls-files", "-z", "src"], cwd=ROOT, text=True).split("\0")[:-1]
    found = faults(set(tracked), contents[sdist], contents[wheel])
    print("\n".join(found) or "Both hold the tracked source and nothing else.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
