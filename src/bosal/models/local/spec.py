"""What follows `local/` in a model's name, and which files of a repository that means."""

import re
from collections.abc import Sequence

from msgspec import Struct

from bosal.core.errors import UsageError
from bosal.core.text import nearest

PREFERRED_QUANTS = ("Q4_K_M", "Q4_K_S", "Q4_0", "Q5_K_M", "Q6_K", "Q8_0")
"""The usual trade of size for quality comes first."""

_NAME = r"\w[\w.-]*"
_FILE = r"(?:\w[\w .+=@()-]*/)*\w[\w .+=@()-]*\.(?i:gguf)"
_SPEC = re.compile(rf"(?P<repo>{_NAME}/{_NAME})(?::(?P<quant>{_NAME})|/(?P<file>{_FILE}))?", re.ASCII)
_SHARD = re.compile(r"-\d{5}-of-(\d{5})(?=\.gguf$)", re.IGNORECASE)
_QUANT = re.compile(r"(?<![a-z0-9])(?:UD-)?(?:[IT]?Q\d|B?F16|F32|FP16|MXFP4)\w*", re.IGNORECASE)
# These sit beside a model under the same suffix, and cannot be served alone.
_COMPANION = re.compile("mmproj|imatrix", re.IGNORECASE)


class HubModel(Struct, frozen=True):
    repo: str
    quant: str | None = None
    file: str | None = None


class HubFile(Struct, frozen=True):
    path: str
    size: int | None = None
    sha256: str | None = None


def parse(spec: str) -> HubModel:
    """For a spec that names no file on this machine."""
    found = _SPEC.fullmatch(spec)
    if spec.lower().endswith(".gguf") and not (found and found["file"]):
        raise UsageError(f"There is no file {spec}. Check the path, or name one on Hugging Face: OWNER/REPO/FILE.gguf.")
    if not found:
        raise UsageError(
            f"After local/ comes a .gguf file, OWNER/REPO, OWNER/REPO:QUANT or OWNER/REPO/FILE.gguf; got {spec!r}."
        )
    return HubModel(found["repo"], found["quant"], found["file"])


def choose(wanted: HubModel, files: Sequence[HubFile]) -> list[HubFile]:
    """The one file to serve, or all the shards of a split model in order."""
    models: dict[str, list[HubFile]] = {}
    for file in sorted(files, key=lambda file: file.path):
        # The path comes from the server and is used on disk. The pattern keeps it inside the cache.
        if re.fullmatch(_FILE, file.path, re.ASCII) and not _COMPANION.search(file.path):
            models.setdefault(_SHARD.sub("", file.path), []).append(file)
    if not models:
        raise UsageError(f"{wanted.repo} has no GGUF model. Name a repository that has; they often end in -GGUF.")
    shards = models[_named(wanted, list(models))]
    if split := _SHARD.search(shards[-1].path):
        if len(shards) != int(split[1]):
            raise UsageError(f"{wanted.repo} lacks some parts of {shards[0].path}. Name another quantisation.")
        return shards
    return shards[-1:]  # Offered both whole and split, and the whole file sorts last.


def _named(wanted: HubModel, names: list[str]) -> str:
    if wanted.file:
        if (name := _SHARD.sub("", wanted.file)) not in names:
            hint = nearest(name, names) or f" It has {', '.join(names[:8])}."
            raise UsageError(f"{wanted.repo} has no model {wanted.file}.{hint}")
        return name
    by_quant = {_quant(name): name for name in sorted(names, key=len, reverse=True)}
    for quant in (wanted.quant.upper(),) if wanted.quant else PREFERRED_QUANTS:
        if match := by_quant.get(quant) or by_quant.get(f"UD-{quant}"):
            return match
    if len(names) == 1 and not wanted.quant:
        return names[0]
    choices = sorted(f":{quant}" if (quant := _quant(name)) else f"/{name}" for name in names)
    problem = f"has no quantisation {wanted.quant}" if wanted.quant else "has several models"
    raise UsageError(f"{wanted.repo} {problem}. End the repository's name with one of {', '.join(choices)}")


def _quant(name: str) -> str:
    labels: list[str] = _QUANT.findall(name)
    return labels[-1].upper() if labels else ""
