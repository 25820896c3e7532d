"""The files under docs/qa, and the digest of the source that they speak of."""

import hashlib
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec

from bosal.core.errors import UsageError
from scripts.release.gate import Release
from scripts.release.plan import CHECKS
from scripts.release.records import Record
from scripts.release.summary import render

ROOT = Path(__file__).parents[2]
QA_FOLDER = ROOT / "docs" / "qa"
T = TypeVar("T")


class _Config(msgspec.Struct, forbid_unknown_fields=True):
    reviewers: list[str] = []


def _decoded(decode: Callable[..., T], data: bytes, kind: type[T], where: object) -> T:
    try:
        return decode(data, type=kind)
    except msgspec.DecodeError as error:
        raise UsageError(f"{where}: {error}") from error


def source_digest(root: Path = ROOT) -> str:
    """Of the files that a wheel would hold now, committed or not, and of the file that names its dependencies."""
    project = root / "pyproject.toml"
    included = tomllib.loads(project.read_text())["tool"]["hatch"]["build"]["include"]
    patterns = (each.lstrip("/") + "**/*" * each.endswith("/") for each in included)
    digest = hashlib.sha256()
    for file in sorted({project, *(each for pattern in patterns for each in root.glob(pattern) if each.is_file())}):
        digest.update(f"{file.relative_to(root)}\0".encode() + hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()[:16]


class Ledger:
    def __init__(self, folder: Path = QA_FOLDER) -> None:
        self.folder = folder
        self.summary_file = folder / "README.md"
        self._records_file = folder / "records.jsonl"

    def records(self) -> list[Record]:
        lines = self._records_file.read_bytes().splitlines() if self._records_file.exists() else []
        return [
            _decoded(msgspec.json.decode, line, Record, f"{self._records_file}:{number}")
            for number, line in enumerate(lines, 1)
            if line.strip()
        ]

    def add(self, record: Record) -> None:
        line = msgspec.json.encode(record)
        _decoded(msgspec.json.decode, line, Record, "Not recorded")  # Only decoding checks the fields.
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._records_file.open("ab") as file:
            file.write(line + b"\n")
        self.write_summary()

    def summary(self) -> str:
        return render(CHECKS, self.records())

    def write_summary(self) -> None:
        self.summary_file.write_text(self.summary())

    def default_reviewers(self) -> list[str]:
        path = self.folder / "release.toml"
        return _decoded(msgspec.toml.decode, path.read_bytes(), _Config, path).reviewers if path.exists() else []

    def release(self, version: str) -> Release:
        path = self._release_file(version)
        return _decoded(msgspec.json.decode, path.read_bytes(), Release, path) if path.exists() else Release(version)

    def save(self, release: Release) -> None:
        path = self._release_file(release.version)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(msgspec.json.format(msgspec.json.encode(release)) + b"\n")

    def _release_file(self, version: str) -> Path:
        return self.folder / "releases" / f"{version}.json"
