"""Letting a command make the workspace's repository, and taking out of it whatever could run a program later.

No mount can guard the hooks and config of a repository that is still to be made. So `.git` is left open, and is
checked for as long as anything that was started with it open may still run.
"""

import os
import re
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from bosal.core.text import one_line
from bosal.shell.sandbox.changes import aside_of, move_aside
from bosal.shell.sandbox.git import DeniedInGit
from bosal.shell.sandbox.mount_files import OWN_STORE
from bosal.workspace.paths import git_root

_NAMES_THE_AUTHOR = re.compile(r"\bgit\s+config\s+(--local\s+|set\s+)*[\"']?user\.(name|email)\b")
# A setting is its key, a newline and its value. A remote that is a folder would bring hooks of its own.
_HARMLESS = re.compile(
    r"core\.(repositoryformatversion|filemode|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf)\n\w+"
    r"|core\.bare\nfalse|extensions\.(objectformat|refstorage)\n\w+|(user\.(name|email)|init\.defaultbranch)\n.*"
    r"|remote\.[\w-]+\.url\n(https?://|ssh://|\w+@)\w[\w.@-]*[:/][\w./~-]+|remote\.[\w-]+\.fetch\n\+?refs/\S+"
    r"|branch\.[\w./-]+\.merge\nrefs/\S+"
)
_UPSTREAM = re.compile(r"branch\.[\w./-]+\.remote\n([\w-]+)")
_MORE_CONFIG = ("commondir", "config.worktree", "modules", "worktrees")
_LONGEST_CONFIG = 1 << 20
_WHY = "was made while a command ran, and it can make programs run later."


class NewRepository:
    """Of one of the workspace's folders."""

    def __init__(self, folder: Path, git: DeniedInGit, is_placeholder: Callable[[Path], bool]) -> None:
        """`is_placeholder` knows the sandbox's own, since a command can imitate their mark."""
        self.store, self._config = folder / ".git", folder / ".git/config"
        self._git, self._is_placeholder = git, is_placeholder
        self._is_open = self._is_ours = False
        self._approved: set[Path | str] = set()
        self._checked: tuple[int, int] | None = None

    def open_to(self, command: str) -> Path | None:
        """The guarded path that this command may write. Inside another repository, a new one would take its guards."""
        if not os.path.lexists(self.store) and not git_root(self.store.parent):
            self._is_open, self._approved = True, set()
            return self.store
        if self._is_ours and _NAMES_THE_AUTHOR.search(command):
            was_open, self._is_open = self._is_open, True
            if not was_open:
                self.approve()
            return self._config
        return None

    def approve(self) -> None:
        """Whatever is there now may stay."""
        if self._is_open:
            try:
                self._approved = {*self._risks(), *self._git.settings(self._read_config())}
            except OSError:
                self._approved = set()

    def check(self, *, last: bool = False) -> list[str]:
        """Returns what was set aside, a sentence each. It is the `last` once nothing runs that could change more."""
        if not self._is_open:
            return []
        self._is_open = not last
        self._checked = None if last else self._checked  # A change within one tick of the clock leaves the same time.
        if self.store in self._approved or not os.path.lexists(self.store):
            return []
        try:
            news = []
            for path in [each for each in self._risks() if each not in self._approved]:
                news.append(f"{path} {_WHY} It was renamed to {path.rename(aside_of(path)).name}.")
            self._is_ours = os.path.isdir(self.store)
            return [*news, *self._clean_config()]
        except OSError:  # A command can take away the right to list or change a folder.
            return [f"{self.store} {_WHY} {move_aside(self.store)}"]

    def _risks(self) -> Iterator[Path]:
        if not _is_a(self.store, stat.S_IFDIR):
            yield from filter(os.path.lexists, [self.store])
            return
        if _is_a(hooks := self.store / "hooks", stat.S_IFDIR):
            yield from (each for each in hooks.iterdir() if not re.search(r"\.(sample|refused-\w+)$", each.name))
        elif os.path.lexists(hooks):
            yield hooks
        for path in filter(os.path.lexists, map(self.store.joinpath, _MORE_CONFIG)):
            if not (self._is_placeholder(path) and _is_a(path, stat.S_IFREG) and path.read_bytes() == OWN_STORE):
                yield path
        if os.path.lexists(self._config) and not _is_a(self._config, stat.S_IFREG):
            yield self._config

    def _read_config(self) -> bytes:
        if not _is_a(self._config, stat.S_IFREG):
            return b""
        with open(os.open(self._config, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            return file.read(_LONGEST_CONFIG)

    def _clean_config(self) -> list[str]:
        """Even a harmless one becomes a new file, which no hard link or open descriptor of a command's leads to."""
        if not _is_a(self._config, stat.S_IFREG) or _version(self._config) == self._checked:
            return []
        settings = self._git.settings(text := self._read_config())
        kept = [each for each in settings if each in self._approved or _is_harmless(each, settings)]
        news = []
        if kept != settings or (text and not settings):
            keys = ", ".join(dict.fromkeys(each.partition("\n")[0] for each in settings if each not in kept))
            aside, text = self._config.rename(aside_of(self._config)), os.fsencode("".join(map(_written, kept)))
            news.append(
                f"A command put {one_line(keys, 200) or 'what git cannot read'} in {self._config}, which can make "
                f"programs run later. That was taken out, and the file as it was is now {aside.name}."
            )
        with (draft := aside_of(self._config)).open("xb") as file:
            file.write(text)
        self._checked = _version(draft.rename(self._config))
        return news


def _is_harmless(setting: str, settings: list[str]) -> bool:
    if upstream := _UPSTREAM.fullmatch(setting):  # Git takes an unknown remote's name for a folder.
        return any(each.startswith(f"remote.{upstream[1]}.url\n") and _HARMLESS.fullmatch(each) for each in settings)
    return bool(_HARMLESS.fullmatch(setting))


def _written(setting: str) -> str:
    key, has_value, value = setting.partition("\n")
    section, *middle, name = key.split(".")
    header = f"{section} {_quoted('.'.join(middle))}" if middle else section
    return f"[{header}]\n\t{name} = {_quoted(value if has_value else 'true')}\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _is_a(path: Path, kind: int) -> bool:
    try:
        return stat.S_IFMT(os.lstat(path).st_mode) == kind
    except (FileNotFoundError, NotADirectoryError):
        return False


def _version(path: Path) -> tuple[int, int]:
    found = os.lstat(path)
    return found.st_ino, found.st_ctime_ns
