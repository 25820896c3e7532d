"""`apply_patch`, for the models that were trained on Codex's patch format."""

from bosal.core.messages import Json
from bosal.dispatch.contract import Arguments, Writes
from bosal.tools.several import SeveralFiles
from bosal.workspace.batch import FileChange


class PatchArguments(Arguments, frozen=True):
    patch: str


class ApplyPatch(SeveralFiles[PatchArguments]):
    name = "apply_patch"
    description = (
        "Change files, all or none. Quote 3 lines around each change.\n"
        "*** Begin Patch\n*** Update File: PATH\n*** Move to: PATH (optional)\n@@ a line above (optional)\n"
        " kept\n-old\n+new\n*** Add File: PATH\n+line\n*** Delete File: PATH\n*** End Patch"
    )
    arguments = PatchArguments

    def parse(self, arguments: Json) -> PatchArguments:
        # Codex calls the argument `input`.
        given = {"patch" if name == "input" else name: value for name, value in arguments.items() if value is not None}
        return super().parse(given)

    def access(self, args: PatchArguments) -> Writes:
        from bosal.workspace.patches import parse

        names = (name for each in parse(args.patch) for name in (each.path, each.move_to or each.path))
        first, *others = dict.fromkeys(map(self._workspace.locate, names))
        return Writes(first, tuple(others))

    def _plan(self, args: PatchArguments) -> list[FileChange]:
        from bosal.workspace.patches import parse
        from bosal.workspace.staging import Staging

        staging = Staging(self._workspace, self._seen, self._secrets)
        for section in parse(args.patch):
            staging.take(section)
        return staging.changes()
