"""`ast_search` and `ast_rewrite`. They are two because a search may run beside other calls, and a rewrite may not."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
from msgspec.structs import asdict, replace

from bosal.core.errors import ToolError
from bosal.core.messages import ToolSpec
from bosal.core.text import clean
from bosal.dispatch.contract import Advice, Aliases, Arguments, Invocation, Output, Progress, Searches, Tool, Writes
from bosal.secrets.values import Secrets
from bosal.tools.change import SeveralFiles
from bosal.tools.search import listed, search_in
from bosal.tools.seen import Seen
from bosal.workspace.batch import FileChange
from bosal.workspace.paths import Workspace

if TYPE_CHECKING:
    from bosal.workspace.syntax.scan import Scan

_HINT = "A pattern is whole, valid code, and its variables are in capitals: f($A, $$$REST)."


class SearchArguments(Arguments, frozen=True):
    pattern: str
    language: str = ""
    path: str = "."


class RewriteArguments(SearchArguments, frozen=True, kw_only=True):
    rewrite: str
    files: tuple[str, ...] = ()
    """Those that it may change. `name_files` fills this in, and the model is not told of it."""


class AstSearch(Tool[SearchArguments]):
    name, kind = "ast_search", "search"
    known_as = Aliases("Grep", matched_by=name, opencode=("grep",))
    description = "Find code by its syntax, with an ast-grep pattern such as f($A, $$$REST): $A is one node, $$$ any."
    arguments = SearchArguments
    read_only = True

    def __init__(self, workspace: Workspace, may_read: Callable[[Path], bool], secrets: Secrets) -> None:
        self._workspace = workspace
        self._may_read = may_read
        self._secrets = secrets

    def access(self, args: SearchArguments) -> Searches:
        return Searches(self._workspace.locate(args.path or "."))

    async def run(self, args: SearchArguments, progress: Progress) -> Output:
        return await anyio.to_thread.run_sync(self._answer, args)

    def _answer(self, args: SearchArguments) -> Output:
        scan, candidates = self.prepare(args)
        output = listed(scan.rows(candidates), "match", "matches")
        return replace(output, text="\n".join(filter(None, [output.text or f"No matches. {_HINT}", scan.remark()])))

    def prepare(self, args: SearchArguments) -> tuple["Scan", dict[Path, str]]:
        """A scan, and the files to look in, with the language of each. Blocks. Raises ToolError."""
        from bosal.workspace.syntax import languages, scan

        wanted = languages.named(args.language) if args.language else ""
        search, alone = search_in(self._workspace, args.path), self.access(args).path.is_file()
        found = ((file, languages.of_file(file, wanted, alone=alone)) for file in search.files("", links=False))
        if not (candidates := {Path(file): language for file, language in found if language}):
            raise ToolError(
                f"{args.path} has no {wanted or 'known kind of'} code. Check language and path, or use grep."
            )
        return scan.Scan(args.pattern, self._workspace, self._may_read, self._secrets, search.check), candidates


class AstRewrite(SeveralFiles[RewriteArguments]):
    name, kind = "ast_rewrite", "patch"
    known_as = Aliases(granted_by=("edit",), opencode=("edit",))
    description = "Replace every ast_search match, in all files or none. rewrite may use the pattern's variables."
    arguments = RewriteArguments

    def __init__(self, search: AstSearch, workspace: Workspace, seen: Seen, secrets: Secrets) -> None:
        super().__init__(workspace, seen, secrets)
        self._search = search

    def spec(self) -> ToolSpec:
        schema = super().spec().parameters
        told = {name: each for name, each in schema["properties"].items() if name != "files"}
        return ToolSpec(self.name, self.description, schema | {"properties": told})

    def access(self, args: RewriteArguments) -> Writes:
        first, *others = map(self._workspace.locate, args.files or [args.path or "."])
        return Writes(first, tuple(others))

    def survey(self, args: RewriteArguments) -> Advice:
        """The same call with its files named. Blocks. Raises ToolError."""
        scan, candidates = self._search.prepare(args)
        names = [change.name for change in scan.changes(candidates, args.rewrite)]
        if not names:
            raise ToolError(f"No file would change. See what ast_search finds. {_HINT} {scan.remark()}".strip())
        if name := next((each for each in names if clean(each) != each), None):
            raise ToolError(f"No file was changed: the name of {name} is not text. Narrow the path to leave it out.")
        return Advice(asdict(args) | {"files": names}, notes=tuple(filter(None, [scan.remark()])))

    def _plan(self, args: RewriteArguments) -> list[FileChange]:
        """Only in the files that were judged, even if others have come to match since."""
        if not args.files:
            raise ToolError("Not run: the files to change were not named. A hook may have dropped them; tell the user.")
        scan, candidates = self._search.prepare(args)
        judged = set(self.access(args).paths)
        return scan.changes({path: each for path, each in candidates.items() if path in judged}, args.rewrite)


async def name_files(invocation: Invocation) -> Advice | None:
    """A hook. Only a search can tell which files a rewrite changes, and rules, hooks and undo must know them all."""
    if isinstance(invocation.tool, AstRewrite) and isinstance(invocation.args, RewriteArguments):
        return await anyio.to_thread.run_sync(invocation.tool.survey, invocation.args)
    return None
