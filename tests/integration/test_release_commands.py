import json
import shutil

import pytest

from bosal import __version__
from bosal.core.errors import UsageError
from scripts.release.__main__ import main
from scripts.release.ledger import ROOT, Ledger, source_digest
from scripts.release.plan import LIVE_CHECKS
from scripts.release.records import Record, now


@pytest.fixture
def release(tmp_path):
    return lambda *arguments: main(["--folder", str(tmp_path), *arguments])


def test_the_gate_fails_until_the_last_step_of_a_release_is_done(release, tmp_path):
    (tmp_path / "release.toml").write_text('reviewers = ["default"]')
    source = source_digest()
    for check in LIVE_CHECKS:
        if check.provider != "groq":
            Ledger(tmp_path).add(Record(check.name, check.provider, "m", __version__, now(), "passed", source=source))
    steps = [
        ("reviewers", "extra", "Default", "extra"),
        ("waive", "groq", "no account"),
        ("checklist", "wheel", "passed"),
        ("checklist", "git", "passed"),
        ("sign", "default", "read the records"),
        ("sign", "extra", "tried the wheel"),
    ]

    statuses = [(release(*step), release("gate")) for step in steps]

    assert statuses == [(0, 1)] * 5 + [(0, 0)]
    sign_off = json.loads((tmp_path / "releases" / f"{__version__}.json").read_text())["sign_offs"][1]
    assert sign_off == {"reviewer": "extra", "time": sign_off["time"], "comment": "tried the wheel", "source": source}
    assert "| git/checklist | passed |" in (tmp_path / "README.md").read_text()


@pytest.mark.parametrize(
    ("name", "ships"),
    [
        ("src/bosal/core/text.py", True),
        ("src/bosal/testing/tasks/new.yaml", True),
        ("pyproject.toml", True),
        ("src/bosal/__pycache__/text.pyc", False),
        ("docs/qa/records.jsonl", False),
    ],
)
def test_the_digest_follows_what_ships_and_nothing_else(tmp_path, name, ships):
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    (file := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    before = source_digest(tmp_path)

    file.write_text(file.read_text() + "# changed\n")

    assert (source_digest(tmp_path) != before) == ships


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [("records.jsonl", "\n<<<<<<< HEAD\n", "records.jsonl:2: "), ("release.toml", "reviewer = []", "`reviewer`")],
)
def test_a_damaged_file_stops_the_gate_and_is_named(release, tmp_path, capsys, name, content, message):
    (tmp_path / name).write_text(content)

    assert release("gate") == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(("model", "kind"), [("Bad key: sk-123", None), ("m", "Bad key")])
def test_free_text_cannot_be_recorded(tmp_path, model, kind):
    with pytest.raises(UsageError, match="Not recorded"):
        Ledger(tmp_path).add(Record("a/b", "a", model, "1", now(), "failed", kind))

    assert list(tmp_path.iterdir()) == []
