"""The files that make programs run later, found without running git, which would obey them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from bosal.workspace.paths import SELF_RUNNING, Workspace, git_root, is_within, path_of, real, real_paths

_SETTING = re.compile(r'^\s*(?:\[([\w.]+)[^\]\n]*\])?[ \t]*(?:(\w+)[ \t]*=[ \t]*("[^"\n]*"|[^#;\n]*))?', re.MULTILINE)
_MAX_LINKS = 40


def git_folders(folder: Path) -> list[Path]:
    """The folder's own store, and for a worktree also the shared one."""
    if not (root := git_root(folder)):
        return []
    own = real(root / (_text(root / ".git").removeprefix("gitdir:").strip() or ".git"))
    shared = real(own / _text(own / "commondir").strip())
    # These become writable, so a pointer to anything but a repository is not followed.
    if os.path.isfile(own / "HEAD") and os.path.isfile(shared / "HEAD") and os.path.isdir(shared / "objects"):
        return list(dict.fromkeys((own, shared)))
    return []


def guarded(workspace: Workspace) -> set[Path]:
    """Real paths, present or not, and each link on the way to one."""
    named = list(workspace.guarded)
    for folder in (workspace.root, *workspace.add_dirs):
        stores = git_folders(folder)
        named += [path_of(folder, name) for name in SELF_RUNNING if name != ".git" or real(folder / name) not in stores]
        named += _of_repository(git_root(folder), stores[-1]) if stores else ()
    return with_links(named)


def of_work_tree(folder: Path) -> list[Path]:
    """The hooks and config of the repository that it lies in, present or not."""
    stores = git_folders(folder)
    return list(_of_repository(git_root(folder), stores[-1])) if stores else []


def with_links(named: list[Path]) -> set[Path]:
    named = [*named, *(link for each in named for link in _links_in(each))]
    targets = real_paths(named)
    return {
        *targets.values(),
        *(link for path, target in targets.items() if path != target for link in _links_to(path)),
    }


def _of_repository(root: Path | None, store: Path) -> Iterator[Path]:
    yield store / "hooks"
    worktrees = [each for each in _entries(store / "worktrees") if os.path.isdir(each)]
    configs = [store / "config"]
    if "worktreeconfig" in _text(store / "config").lower():
        configs += [each / "config.worktree" for each in (store, *worktrees)]
    yield from (each / "commondir" for each in (store, *worktrees))
    home = Path(os.path.expanduser("~"))
    configs += [each for each in (home / ".gitconfig", home / ".config/git/config") if os.path.exists(each)]
    hooks = []
    for config in configs:  # Grows as includes are found.
        for key, value in _settings(config):
            if key in ("include.path", "includeif.path"):
                included = real(config.parent) / value
                configs += [] if real(included) in map(real, configs) else [included]
            elif key == "core.hookspath":
                hooks.append(value)
            elif key == "core.worktree":
                root = root or real(store / value)
    yield from configs
    if root:
        # Husky keeps stubs in `_`, which run the scripts beside it.
        yield from (root / each.removesuffix("/_") for each in hooks)
        if os.path.islink(root / ".git") or os.path.isfile(root / ".git"):
            yield root / ".git"
    for module in _modules(store / "modules"):
        yield from _of_repository(None, module)


def _modules(folder: Path) -> Iterator[Path]:
    """A submodule's name may hold slashes."""
    for each in _entries(folder):
        if os.path.isfile(each / "config"):
            yield each
        elif not os.path.islink(each):
            yield from _modules(each)


def _settings(config: Path) -> Iterator[tuple[str, str]]:
    section = ""
    for header, key, value in _SETTING.findall(_text(config)):
        section = header or section
        if key and (value := value.strip().strip('"')):
            yield f"{section}.{key}".lower(), os.path.expanduser(value)


def _links_to(path: Path) -> list[Path]:
    links: list[Path] = []
    pending = [path]
    while pending and len(links) < _MAX_LINKS:
        way = pending.pop()
        for step in (way, *way.parents):
            if os.path.islink(step):
                links.append(link := real(step.parent) / step.name)
                pending.append(link.parent / os.readlink(link))
    return links


def _links_in(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            return [Path(each.path) for each in entries if each.is_symlink()]
    except OSError:
        return []


def _entries(folder: Path) -> list[Path]:
    try:
        return [folder / name for name in os.listdir(folder)]
    except OSError:
        return []


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes()).replace("\0", "") if path.is_file() else ""
    except OSError:
        return ""


def runs_later(workspace: Workspace, path: Path) -> bool:
    parts = (part.lower() for each in (path, real(path)) for part in Path(os.path.relpath(each, workspace.root)).parts)
    if not SELF_RUNNING.isdisjoint(parts):
        return True
    folders = (workspace.root, *workspace.add_dirs)
    guards = [guard for guard in guarded(workspace) if not any(each.is_relative_to(guard) for each in folders)]
    return any(is_within(real(path), guard) for guard in guards)
