import os

from bosal.testing.script import Say

UNUSED = (
    *("textual", "rich", "pygments", "markdown_it", "keyring", "tomlkit", "filelock", "tree_sitter", "pathspec"),
    *("yaml", "jsonschema", "markdownify", "bs4", "ast_grep_py", "bosal.mcp.pool", "bosal.web", "bosal.hooks.handlers"),
    *("bosal.acp", "bosal.tui", "bosal.testing", "bosal.subagents.run", "bosal.api"),
)


def test_a_plain_run_loads_nothing_that_it_does_not_use(project, served, tmp_path):
    # Only the development tools bring click. With it, httpx loads its own command line, and so rich and pygments.
    (tmp_path / "click.py").write_text("raise ImportError")
    project.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(tmp_path), project.environ.get("PYTHONPATH")]))
    served.play(Say("Hi."))
    project.environ["PYTHONPROFILEIMPORTTIME"] = "1"

    run = project.cli("run", "hi")

    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert (run.stdout, "httpx" in loaded) == ("Hi.\n", True)
    assert loaded.intersection(UNUSED) == set()
