import pytest

from bosal.runtime.setup import Setup


def warnings_in_a_subfolder(project):
    return Setup.load({}, project.write("app/src/main.py", "").parent, project.environ).config.warnings


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".claude/settings.json", '{"permissions": {"deny": ["Read(*.pem)"]}}'),
        (".claude/settings.local.json", '{"hooks": {"Stop": []}}'),
        (".bosal/config.toml", 'ask = ["Bash"]'),
    ],
)
def test_starting_below_the_repositorys_guards_gives_a_warning(project, name, text):
    project.write(".git/HEAD", "ref: refs/heads/main\n")
    path = project.write(name, text)

    assert warnings_in_a_subfolder(project) == [
        f"The rules and hooks in {path} do not apply here. To use them, start bosal in {project.root}."
    ]


@pytest.mark.parametrize("text", ['allow = ["Bash"]', "not toml"])
def test_settings_above_that_guard_nothing_go_unmentioned(project, text):
    project.write(".git/HEAD", "ref: refs/heads/main\n")
    project.write(".bosal/config.toml", text)

    assert warnings_in_a_subfolder(project) == []


def test_a_folder_outside_the_repository_is_another_project(project):
    project.write("app/.git/HEAD", "ref: refs/heads/main\n")
    project.write(".bosal/config.toml", 'deny = ["Bash"]')

    assert warnings_in_a_subfolder(project) == []
