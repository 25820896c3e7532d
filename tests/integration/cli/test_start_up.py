import subprocess
import sys

from bosal.cli.deferred import RARELY_USED
from bosal.testing.script import Say

UNUSED = (
    *("textual", "rich", "pygments", "markdown_it", "keyring", "tomlkit", "filelock", "tree_sitter", "pathspec"),
    *("yaml", "jsonschema", "markdownify", "bs4", "ast_grep_py", "bosal.mcp.pool", "bosal.web", "bosal.hooks.handlers"),
    *("bosal.acp", "bosal.tui", "bosal.testing", "bosal.subagents.run", "bosal.api", *RARELY_USED),
)


def test_a_plain_run_loads_nothing_that_it_does_not_use(project, served):
    served.play(Say("Hi."))
    project.environ["PYTHONPROFILEIMPORTTIME"] = "1"

    run = project.cli("run", "hi")

    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert (run.stdout, "httpx" in loaded) == ("Hi.\n", True)
    assert loaded.intersection(UNUSED) == set()


def test_a_deferred_module_works_once_it_is_used():
    code = "from bosal.cli.deferred import *; defer_unused(); import httpx; print(httpx.URL('http://bücher.test').raw_host)"

    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)

    assert run.stdout == "b'xn--bcher-kva.test'\n"
