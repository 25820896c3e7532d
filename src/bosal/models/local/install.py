"""Finding llama-server, or fetching conda-forge's build of it into a private folder."""

import os
import shutil
import sys
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from bosal.core.errors import BosalError, UsageError
from bosal.models.local.children import open_child
from bosal.models.local.download import Progress, exclusive

Consent = Callable[[str], Awaitable[bool]]

PROGRAM = "llama-server"
CHANNEL = "conda-forge"
RATTLER = "py-rattler>=0.30,<0.31"
_CONDA_TOOLS = ("micromamba", "mamba", "conda")
_BY_HAND = f"install llama.cpp yourself and put {PROGRAM} on PATH"


async def find_server(prefix: Path, progress: Progress, consent: Consent, environ: Mapping[str, str]) -> Path:
    if found := _which(PROGRAM, environ):
        return Path(found)
    if not _marker(prefix).exists() and not await consent(_question(prefix, environ)):
        raise UsageError(f"A local model needs {PROGRAM}. Agree to fetch it, or {_BY_HAND}.")
    return await fetch_server(prefix, progress, environ)


async def fetch_server(prefix: Path, progress: Progress, environ: Mapping[str, str], version: str = "*") -> Path:
    program = prefix / "bin" / PROGRAM
    if _marker(prefix).exists():
        return program
    async with exclusive(prefix, progress):
        if not _marker(prefix).exists():
            scratch = prefix.with_name(f"{prefix.name}.packages")
            # Installed programs have their prefix written into them, so it cannot be built aside and renamed.
            shutil.rmtree(prefix, ignore_errors=True)
            for label, argv in _steps(prefix, scratch, version, environ):
                progress(label, 0, None)
                await _run(argv, {**environ, "CONDA_PKGS_DIRS": str(scratch)})
            if not program.exists():
                raise BosalError(f"{CHANNEL}'s llama.cpp came without {PROGRAM}. Please {_BY_HAND}.")
            _marker(prefix).touch()
            shutil.rmtree(scratch, ignore_errors=True)
    return program


def _marker(prefix: Path) -> Path:
    return prefix / ".complete"


def _which(name: str, environ: Mapping[str, str]) -> str | None:
    return shutil.which(name, path=environ.get("PATH", os.defpath))


def _conda_tool(environ: Mapping[str, str]) -> str | None:
    return next(filter(None, (_which(name, environ) for name in _CONDA_TOOLS)), None)


def _question(prefix: Path, environ: Mapping[str, str]) -> str:
    tool = _conda_tool(environ)
    means = Path(tool).name if tool else "py-rattler from PyPI"
    return (
        f"{PROGRAM} is not on PATH. Fetch {CHANNEL}'s llama.cpp with {means} into {prefix}? "
        "It takes about 300 MB to download and 1 GB on disk."
    )


def _steps(prefix: Path, scratch: Path, version: str, environ: Mapping[str, str]) -> list[tuple[str, list[str | Path]]]:
    # On Linux the solver would pick a CUDA build, of several gigabytes, wherever it sees a driver.
    package = f"llama.cpp {version} {'cpu*' if sys.platform == 'linux' else '*'}"
    fetching = f"Fetching llama.cpp from {CHANNEL}"
    if tool := _conda_tool(environ):
        options = ["--yes", "--quiet", "--override-channels", "--channel", CHANNEL]
        return [(fetching, [tool, "create", *options, "--prefix", prefix, package])]
    # A new environment brings its own pip, which bosal's lacks if pipx or uv installed it.
    python, script = scratch / "installer" / "bin" / "python", Path(__file__).with_name("with_rattler.py")
    return [
        ("Fetching py-rattler", [sys.executable, "-m", "venv", "--clear", scratch / "installer"]),
        ("Fetching py-rattler", [python, "-m", "pip", "install", "--quiet", "--only-binary", ":all:", RATTLER]),
        (fetching, [python, "-I", script, CHANNEL, package, prefix, scratch]),
    ]


async def _run(argv: list[str | Path], environ: Mapping[str, str]) -> None:
    async with open_child(argv, environ) as child:
        if await child.process.wait():
            raise BosalError(f"Cannot fetch llama.cpp: {child.why_it_ended()}. Try again, or {_BY_HAND}.")
