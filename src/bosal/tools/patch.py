"""`apply_patch`, for the models that were trained on Codex's patch format."""

import os.path
import re
from pathlib import Path

from bosal.core.encoding import read_text
from bosal.core.errors import ToolError
from bosal.dispatch.contract import Aliases, Arguments, Writes
from bosal.tools.change import SeveralFiles
from bosal.workspace import files
from bosal.workspace.batch import FileChange
from bosal.workspace.paths import real


class PatchArguments(Arguments, frozen=True):
    patch: str


class ApplyPatch(SeveralFiles[PatchArguments]):
    name, kind = "apply_patch", "patch"
    known_as = Aliases(opencode=("edit", "write", "patch"), arguments={"patch": ("input", "patch_text")})
    description = (
        "Change files, all or none. Quote 3 lines around each change.\n"
        "*** Begin Patch\n*** Update File: PATH\n*** Move to: PATH (optional)\n@@ a line above (optional)\n"
        " kept\n-old\n+new\n*** Add File: PATH\n+line\n*** Delete File: PATH\n*** End Patch"
    )
    arguments = PatchArguments
    lean = True

    def title(self, args: PatchArguments) -> str:
        return ", ".join(re.findall(r"(?m)^\*\*\* (?:\w+ File|Move to): (.+)", args.patch))

    def access(self, args: PatchArguments) -> Writes:
        from bosal.workspace.patches import parse

        names = (name for each in parse(args.patch) for name in (each.path, each.move_to or each.path))
        first, *others = dict.fromkeys(map(self._workspace.locate, names))
        return Writes(first, tuple(others))

    def _plan(self, args: PatchArguments) -> list[FileChange]:
        from bosal.workspace import damage, patches, staging

        staged, moved = staging.Staging(self._workspace, self._seen.digests, self._secrets), set()
        for section in patches.parse(args.patch):
            path = self._workspace.locate(section.path)
            discards = section.action == "add" or (section.action == "delete" and not os.path.islink(path))
            target = self._workspace.locate(section.move_to) if section.move_to else path
            if target == path and section.move_to and Path(section.move_to).name != path.name:
                raise ToolError(f"{section.move_to} only looks like the file's own name. Rename it in the shell.")
            if real(target) != real(path):
                moved.add(real(path))
            elif discards and real(path) not in moved:
                self._refuse_if_unseen(real(path), section.path)
            staged.take(section)
        changes = staged.changes()
        for each in changes:
            if each.basis and each.after is not None:
                old, new = (self._secrets.mask(read_text(data) or "") for data in (each.basis, each.after))
                damage.refuse_damage(self._workspace.show(real(each.path)), old, new)
        return changes

    def _refuse_if_unseen(self, path: Path, shown: str) -> None:
        """A binary file cannot be read, so it can be deleted without that."""
        if os.path.isfile(path) and read_text(data := files.read_bytes(path, shown)):
            self._seen.require_whole(path, data, shown)
