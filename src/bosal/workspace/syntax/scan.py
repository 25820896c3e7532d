"""Finding a pattern in files, and working out what a rewrite would make of them. All of it blocks."""

import os.path
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import msgspec

from bosal.core.errors import ToolError
from bosal.core.text import clean, count, one_line
from bosal.secrets.placeholders import FileSecrets
from bosal.secrets.values import Secrets
from bosal.workspace import files, lines
from bosal.workspace.batch import FileChange
from bosal.workspace.files import TextFile
from bosal.workspace.paths import Workspace
from bosal.workspace.processes import run_checked
from bosal.workspace.syntax import languages, templates
from bosal.workspace.syntax.templates import Match

MOST_FILES = 200
"""That one rewrite may change."""
_MOST_FILE_BYTES = 2 << 20
_BATCH_CHARS = 1 << 20
_WORKER = Path(__file__).with_name("worker.py")


class Source(NamedTuple):
    path: Path
    language: str
    file: TextFile
    text: str
    """As it is parsed, which is without its secrets."""

    @property
    def job(self) -> tuple[str, str]:
        return languages.grammar(str(self.path), self.language), self.text


class Parsed(msgspec.Struct, frozen=True):
    matches: list[Match] = []
    """In the order of their starts, and the outer of two first."""
    broken: bool = False
    """The text has a syntax error."""
    error: str = ""
    """Why the pattern cannot be used."""


class Scan:
    """`check` raises when the caller has given up."""

    def __init__(
        self,
        pattern: str,
        workspace: Workspace,
        may_read: Callable[[Path], bool],
        secrets: Secrets,
        check: Callable[[], None],
    ) -> None:
        self._pattern = clean(lines.flat(pattern)).strip()
        self._workspace = workspace
        self._may_read = may_read
        self._secrets = secrets
        self._check = check
        self._skipped: list[str] = []
        # Parsing is slow, and a file that lacks a word of the pattern cannot match.
        self._word = max(re.findall(r"(?<![\w$])\w+", self._pattern), key=len, default="").lower()

    def rows(self, candidates: dict[Path, str]) -> Iterator[tuple[str, str]]:
        """The path and the rest of a line for each match, given the language of each file."""
        for source, parsed in self._matches(candidates, self._secrets.mask):
            line, position = 1, 0
            for start, end in (match.span for match in parsed.matches):
                line, position = line + source.text.count("\n", position, start), start
                yield self._workspace.show(source.path), f":{line}:{one_line(source.text[start:end], 300)}"

    def changes(self, candidates: dict[Path, str], template: str) -> list[FileChange]:
        """Raises ToolError."""
        for name in templates.unbound(self._pattern, template):
            raise ToolError(f"The rewrite has {name}, which the pattern does not capture. Name it in both, as in $$$A.")
        changes: list[FileChange] = []
        results: list[tuple[Source, Parsed]] = []
        for source, parsed in self._matches(candidates, lambda text: FileSecrets(self._secrets, text, template).text):
            name, file_secrets = (
                self._workspace.show(source.path),
                FileSecrets(self._secrets, source.file.text, template),
            )
            self._keep_all(source, name, parsed.matches)
            text = templates.rewritten(source.text, parsed.matches, file_secrets.hide(template))
            if text != source.text:
                changes.append(self._change(source, name, file_secrets.reveal(text)))
                results.append((source._replace(text=text), parsed))
            if len(changes) > MOST_FILES:
                raise ToolError(f"It would change over {MOST_FILES} files, so none was. Go folder by folder.")
        self._vet(results)
        return changes

    def _keep_all(self, source: Source, name: str, matches: list[Match]) -> None:
        for match in matches:
            if lost := templates.overlooked(source.text, match, self._pattern):
                line = source.text.count("\n", 0, match.span[0]) + 1
                raise ToolError(
                    f"No file was changed. The match at {name}:{line} has more than the pattern captures, which would "
                    f"be lost: {one_line(' '.join(lost), 100)}. Capture that too, or edit that place first."
                )

    def _change(self, source: Source, name: str, text: str) -> FileChange:
        file = source.file
        diff = lines.diff(self._secrets.mask(file.text), self._secrets.mask(text))
        return FileChange(source.path, name, file.data, file.encode(text, name), diff)

    def _vet(self, results: list[tuple[Source, Parsed]]) -> None:
        if len(spoken := sorted({source.language for source, _ in results})) > 1:
            raise ToolError(f"It matches in {' and '.join(spoken)}, so no file was changed. Give a language.")
        sound = [source for source, parsed in results if not parsed.broken]
        now = parse(None, [source.job for source in sound], self._check) if sound else []
        if broken := [
            self._workspace.show(each.path) for each, parsed in zip(sound, now, strict=True) if parsed.broken
        ]:
            raise ToolError(
                f"The rewrite would leave a syntax error in {count(len(broken), 'file')}, such as {broken[0]}, so none "
                "was changed. Look at the matches: $$$A may be empty, and then leaves a stray comma."
            )

    def _matches(self, candidates: dict[Path, str], hide: Callable[[str], str]) -> Iterator[tuple[Source, Parsed]]:
        # An empty text in each language shows whether the pattern is valid, even if no file is worth parsing.
        trials = [(language, "") for language in dict.fromkeys(candidates.values())]
        for batch in _batches(self._sources(candidates, hide)):
            answers = parse(self._pattern, [*(source.job for source in batch), *trials], self._check)
            if trials and all(each.error for each in answers[len(batch) :]):
                problem = one_line(answers[len(batch)].error, 300)
                raise ToolError(f"The pattern must be one whole expression, statement or definition. {problem}")
            trials = []
            for source, parsed in zip(batch, answers, strict=False):
                if parsed.error:
                    self._skipped.append(
                        f"{self._workspace.show(source.path)} (the pattern fails as {source.language})"
                    )
                elif parsed.matches:
                    yield source, parsed

    def _sources(self, candidates: dict[Path, str], hide: Callable[[str], str]) -> Iterator[Source]:
        for path, language in candidates.items():
            self._check()
            try:
                large = os.path.getsize(path) > _MOST_FILE_BYTES
                file = None if large else files.load(path, "", self._workspace.encoding_of(path))
            except (OSError, ToolError):  # Binary or unreadable, which grep skips too.
                continue
            if (file is None or self._word in file.text.lower()) and self._may_read(path):
                if file:
                    yield Source(path, language, file, hide(file.text))
                else:
                    self._skipped.append(f"{self._workspace.show(path)} (over {_MOST_FILE_BYTES >> 20} MiB)")

    def remark(self) -> str:
        return f"[Skipped: {one_line(', '.join(self._skipped), 400)}]" if self._skipped else ""


def _batches(sources: Iterable[Source]) -> Iterator[list[Source]]:
    """At least one, even if it is empty."""
    batch: list[Source] = []
    size = 0
    for source in sources:
        if size > _BATCH_CHARS:
            yield batch
            batch, size = [], 0
        batch.append(source)
        size += len(source.text)
    yield batch


def parse(pattern: str | None, sources: Sequence[tuple[str, str]], check: Callable[[], None]) -> list[Parsed]:
    """Each source is a grammar and a text. Blocks until done, or until `check` raises. Raises ToolError."""
    # One character for each stray byte, so that positions hold for the true text.
    sendable = [(grammar, re.sub("[\ud800-\udfff]", "\ufffd", text)) for grammar, text in sources]
    with TemporaryFile() as jobs:
        jobs.write(msgspec.json.encode([pattern, sendable]))
        jobs.seek(0)
        argv = [sys.executable, "-P", str(_WORKER)]
        process = run_checked(argv, check, jobs)
    if process.returncode:
        cause = one_line(process.stderr.decode(errors="replace").strip().rpartition("\n")[2], 200)
        raise ToolError(f"ast-grep failed ({cause or f'status {process.returncode}'}). Narrow the path, or use grep.")
    return msgspec.json.decode(process.stdout, type=list[Parsed])
