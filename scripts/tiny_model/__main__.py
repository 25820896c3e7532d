"""Run a command while the tiny model is served: `python -m scripts.tiny_model COMMAND...`.

In its environment the server is both the provider `custom` and the one that the llamacpp live tests use.
"""

import hashlib
import os
import sys
from functools import cache
from pathlib import Path

import anyio

from bosal.core.errors import BosalError
from bosal.models.local.hub import Repository
from bosal.models.local.install import fetch_server
from bosal.models.local.server import serve_local

CACHE = Path(__file__).parents[2] / ".cache"
# A model this small changes its answers with the slightest difference, so both it and the server are pinned.
REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
BUILD = "9222"
MODEL = "SmolLM2-135M-Instruct-Q8_0"
_SOURCES = ("config.json", "tokenizer.json", "model.safetensors")
_LIMITS = {"LLAMA_ARG_THREADS": "1", "LLAMA_ARG_N_PREDICT": "128"}


@cache
def _announce(label: str) -> None:
    print(label, file=sys.stderr)


def _progress(label: str, done: int, total: int | None) -> None:
    _announce(label)


async def _decline(question: str) -> bool:
    return False


async def _model() -> Path:
    here = Path(__file__).parent
    template = (here / "chat_template.jinja").read_text()
    recipe = hashlib.sha256(f"{REVISION}{template}".encode() + (here / "convert.py").read_bytes()).hexdigest()
    target = CACHE / "tiny-model" / recipe[:12] / f"{MODEL}.gguf"
    if target.exists():
        return target
    from scripts.tiny_model.convert import convert

    repository = Repository(REPOSITORY, CACHE / "models", os.environ, REVISION)
    sources = [file for file in await repository.listing() if file.path in _SOURCES]
    await repository.fetch(sources, _progress)
    _announce(f"Converting to {target.name}")
    target.parent.mkdir(parents=True, exist_ok=True)
    convert(repository.folder, template, target.with_suffix(".part"))
    return target.with_suffix(".part").replace(target)


async def run(command: list[str]) -> int:
    program = await fetch_server(CACHE / f"llama.cpp-{BUILD}", _progress, os.environ, BUILD)
    environ = {**_LIMITS, **os.environ, "PATH": str(program.parent)}
    async with serve_local(
        str(await _model()), CACHE, context_window=4096, progress=_progress, consent=_decline, environ=environ
    ) as server:
        variables = {
            "BOSAL_LIVE_LLAMACPP_URL": server.base_url,
            "BOSAL_LIVE_LLAMACPP_MODEL": MODEL,
            "LLAMA_API_KEY": server.key,
            "BOSAL_BASE_URL": server.base_url,
            "BOSAL_MODEL": f"custom/{MODEL}",
            "BOSAL_API_KEY": server.key,
        }
        ended = await anyio.run_process(command, stdout=None, stderr=None, check=False, env=os.environ | variables)
    return ended.returncode


if __name__ == "__main__":
    try:
        sys.exit(anyio.run(run, sys.argv[1:]) if sys.argv[1:] else __doc__)
    except BosalError as error:
        sys.exit(str(error))
