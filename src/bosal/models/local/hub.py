"""Hugging Face: which files of a repository a model's name means, and a cache of those that were fetched."""

import os
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import httpx
import msgspec
from msgspec import Struct

from bosal.core.errors import BosalError, UsageError
from bosal.core.text import nearest
from bosal.models.local.download import HubFile, Progress, download
from bosal.net.http import new_client, tls_problem

ENDPOINT = "https://huggingface.co"
_MAX_PAGES = 100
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


class _Lfs(Struct):
    oid: str = ""


class _TreeEntry(Struct):
    path: str
    size: int | None = None
    lfs: _Lfs | None = None

    def as_file(self) -> HubFile:
        digest = self.lfs.oid if self.lfs else ""
        return HubFile(self.path, self.size, digest if re.fullmatch("[0-9a-f]{64}", digest) else None)


class Repository:
    def __init__(self, name: str, cache: Path, environ: Mapping[str, str], revision: str = "main") -> None:
        self.name = name
        self.folder = cache / name
        self._revision = revision
        self._listing_file = self.folder / ".listing.json"
        self._endpoint = environ.get("HF_ENDPOINT", "").strip().rstrip("/") or ENDPOINT
        self._token = environ.get("HF_TOKEN", "").strip()

    async def select(self, wanted: HubModel) -> list[HubFile]:
        """The files that `wanted` means. The hub is asked only if some of them are not here yet."""
        with suppress(OSError, msgspec.DecodeError, UsageError):
            files = choose(wanted, msgspec.json.decode(self._listing_file.read_bytes(), type=list[HubFile]))
            if not self._missing(files):
                return files
        listing = await self.listing()
        files = choose(wanted, listing)
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self._listing_file.with_suffix(f".{os.getpid()}")
        draft.write_bytes(msgspec.json.encode(listing))
        draft.replace(self._listing_file)
        return files

    async def listing(self) -> list[HubFile]:
        entries: list[_TreeEntry] = []
        async with self._client() as client:
            url = httpx.URL(f"{self._endpoint}/api/models/{self.name}/tree/{self._revision}?recursive=true")
            for _ in range(_MAX_PAGES):
                response = (await client.get(url, follow_redirects=True)).raise_for_status()
                entries += msgspec.json.decode(response.content, type=list[_TreeEntry])
                if "next" not in response.links:
                    break
                # Only the cursor is taken: a mirror's link can name another host, which must not get the token.
                url = url.copy_with(query=httpx.URL(response.links["next"]["url"]).query)
        return [entry.as_file() for entry in entries]

    async def fetch(self, files: Sequence[HubFile], progress: Progress) -> list[Path]:
        for file in self._missing(files):
            url = f"{self._endpoint}/{self.name}/resolve/{self._revision}/{quote(file.path)}"
            async with self._client() as client:
                await download(client, url, file, self.folder / file.path, progress)
        return [self.folder / file.path for file in files]

    def _missing(self, files: Sequence[HubFile]) -> list[HubFile]:
        return [file for file in files if not (self.folder / file.path).is_file()]

    @asynccontextmanager
    async def _client(self) -> AsyncIterator[httpx.AsyncClient]:
        if not (self._token.isascii() and self._token.isprintable()):
            raise UsageError("HF_TOKEN holds a character that no token has. Copy it again.")
        async with new_client() as client:
            if self._token:  # httpx drops this when a redirect leaves the host, as downloads do.
                client.headers["authorization"] = f"Bearer {self._token}"
            try:
                yield client
            except (httpx.UnsupportedProtocol, httpx.InvalidURL) as error:
                raise UsageError(f"HF_ENDPOINT must be an http:// or https:// URL, such as {ENDPOINT}.") from error
            except msgspec.DecodeError as error:
                raise BosalError(f"The hub's answer is no list of {self.name}'s files. Check HF_ENDPOINT.") from error
            except httpx.HTTPStatusError as error:
                raise BosalError(self._refusal(error.response.status_code)) from error
            except httpx.HTTPError as error:
                raise BosalError(self._outage(error)) from error

    def _refusal(self, status: int) -> str:
        cure = "Try again later."
        if status in (401, 403, 404):  # The hub answers alike for a private repository and for none.
            access = "check that HF_TOKEN has access" if self._token else "set HF_TOKEN"
            cure = f"Check the name. If it is private or gated, accept its terms and {access}."
        return f"Cannot fetch {self.name}: {httpx.URL(self._endpoint).host} answered HTTP {status}. {cure}"

    def _outage(self, error: httpx.HTTPError) -> str:
        what = f"Cannot fetch {self.name} from {httpx.URL(self._endpoint).host}"
        if problem := tls_problem(error):
            return f"{what}: {problem}."
        return f"{what} ({str(error) or 'timed out'}). Check your network and try again; a download resumes."


def parse(spec: str) -> HubModel:
    """What follows `local/` in a model's name, if that is no file on this machine."""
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
