"""Calls of `apply_patch`."""

from bosal.testing.script import call


def patch(*sections):
    return call("apply_patch", patch="\n".join(["*** Begin Patch", *sections, "*** End Patch"]))


def add(path, line="new"):
    return f"*** Add File: {path}\n+{line}"


def update(path, old="old", new="new", *, to=""):
    return f"*** Update File: {path}\n" + (f"*** Move to: {to}\n" if to else "") + f"@@\n-{old}\n+{new}"


def delete(path):
    return f"*** Delete File: {path}"


def move(path, to):
    return f"*** Update File: {path}\n*** Move to: {to}"


def tree(project):
    """Each path's mode and content."""
    found = sorted(project.root.rglob("*"))
    return {
        str(path.relative_to(project.root)): (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in found
    }
