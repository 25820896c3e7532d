"""The two copies of bosal that are compared. Both are laid out, compiled and run in the same way."""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.support import scratch_environ

ROOT = Path(__file__).parents[2]
_PATIENCE = 300


class Revision(NamedTuple):
    folder: Path

    @property
    def home(self) -> Path:
        """Each has its own, since an older bosal may refuse a newer store."""
        return self.folder / "home"

    def project(self, name: str) -> Path:
        (project := self.folder / "projects" / name).mkdir(parents=True, exist_ok=True)
        return project

    def environ(self, url: str = "") -> dict[str, str]:
        """Its own source comes before the installed bosal. The benchmarks are always the working tree's."""
        path = f"{self.folder / 'src'}:{ROOT}"
        return scratch_environ(self.home, url) | {"PYTHONPATH": path, "PYTHONHASHSEED": "0"}

    def python(self, *arguments: str, project: str = "empty", url: str = "") -> str:
        environ = self.environ(url) | {"BOSAL_CONTEXT_WINDOW": "1000000"}
        return _output(sys.executable, *arguments, folder=self.project(project), environ=environ)


def _output(*argv: str, folder: Path = ROOT, environ: dict[str, str] | None = None) -> str:
    """Raises RuntimeError."""
    try:
        ran = subprocess.run(
            argv, cwd=folder, env=environ, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=_PATIENCE
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RuntimeError(str(error)) from error
    if ran.returncode:
        raise RuntimeError(ran.stderr.strip().rpartition("\n")[2] or f"{argv[0]} ended with status {ran.returncode}")
    return ran.stdout.strip()


def commit_of(name: str) -> str:
    try:
        return _output("git", "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    except RuntimeError as error:
        raise RuntimeError(f"git knows no commit {name!r}. Fetch it, or pass --base none.") from error


def usual_base() -> str:
    """Where this work left main. On main itself with nothing changed, the commit before."""
    try:
        fork = _output("git", "merge-base", "HEAD", "main")
    except RuntimeError:
        fork = commit_of("HEAD")
    is_unchanged = fork == commit_of("HEAD") and not _output("git", "status", "--porcelain", "src")
    return commit_of("HEAD~1") if is_unchanged else fork


def working_tree(folder: Path) -> Revision:
    shutil.copytree(ROOT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
    return _compiled(Revision(folder))


def checked_out(commit: str, folder: Path) -> Revision:
    """From an archive, so that a run which is killed leaves nothing behind in the repository."""
    folder.mkdir()
    _output("git", "archive", "--output", str(folder / "src.tar"), commit, "src")
    _output("tar", "-xf", "src.tar", folder=folder)
    return _compiled(Revision(folder))


def _compiled(revision: Revision) -> Revision:
    revision.python("-m", "compileall", "-q", str(revision.folder / "src"))
    found = revision.python("-c", "import bosal; print(bosal.__file__)")
    if not Path(found).is_relative_to(revision.folder):
        raise RuntimeError(f"Python imports the bosal at {found}, and not the copy that is to be measured.")
    return revision
