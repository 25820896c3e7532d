import pytest

from bosal.config.settings import EffectSettings
from bosal.lint.detection import checker_for


def found(project, name, **settings):
    file, settings = project.root / name, EffectSettings(**settings)
    return [checker_for(role, file, project.root, settings) for role in ("format", "lint")]


@pytest.mark.parametrize(
    ("configs", "name", "expected"),
    [
        ({"ruff.toml": ""}, "src/a.py", ["ruff", "ruff"]),
        ({"pyproject.toml": "[tool.black]\n[tool.ruff.lint]"}, "a.py", ["black", "ruff"]),
        ({"pyproject.toml": "[tool.black]", "lib/ruff.toml": ""}, "lib/a.py", ["ruff", "ruff"]),
        ({"pyproject.toml": "# [tool.ruff]"}, "a.py", [None, None]),
        ({"ruff.toml": ""}, "a.js", [None, None]),
        ({"../ruff.toml": ""}, "a.py", [None, None]),
        ({".prettierrc": "", "eslint.config.mjs": ""}, "a.tsx", ["prettier", "eslint"]),
        ({"package.json": '{"devDependencies": {"prettier": "3"}}'}, "a.md", ["prettier", None]),
        ({"package.json": "{}"}, "a.js", [None, None]),
        ({"biome.jsonc": ""}, "a.ts", ["biome", "biome"]),
        ({"go.mod": ""}, "cmd/a.go", ["gofmt", None]),
        ({"Cargo.toml": ""}, "src/a.rs", ["rustfmt", None]),
    ],
)
def test_the_nearest_config_names_the_tools(project, configs, name, expected):
    for config, text in configs.items():
        project.write(config, text)

    assert [checker and checker.name for checker in found(project, name)] == expected


def test_the_projects_own_copy_is_run_from_the_folder_of_its_config(project):
    project.write("web/.prettierrc", "")
    (program := project.write("node_modules/.bin/prettier", "")).chmod(0o755)

    formatter, _ = found(project, "web/src/a.js")

    assert (formatter.command.split()[0], formatter.folder) == (str(program), project.root / "web")


def test_rustfmt_gets_the_edition_that_a_crate_inherits(project):
    project.write("Cargo.toml", '[workspace.package]\nedition = "2024"')
    project.write("one/Cargo.toml", "[package]\nedition.workspace = true")

    assert found(project, "one/src/a.rs")[0].command == "rustfmt --edition 2024"


def test_a_configured_command_takes_the_place_of_the_detected_one_for_its_files_and_job(project):
    project.write("ruff.toml", "")

    inside, outside = (found(project, name, lint={"src/**/*.{py,pyi}": "mypy"}) for name in ("src/a.py", "a.py"))

    assert [checker.name for checker in (*inside, *outside)] == ["ruff", "`mypy`", "ruff", "ruff"]
