from scripts import check_dependencies as policy


def test_an_import_of_a_library_that_is_not_declared_is_a_fault(tmp_path):
    (tmp_path / "testing").mkdir()
    (tmp_path / "testing/plugin.py").write_text("import pytest")
    (tmp_path / "a.py").write_text("import os, pytest, yaml\ndef late():\n    from bs4.element import Tag")

    faults = policy.import_faults(tmp_path, ["pyyaml>=6"], ["pytest"], {"yaml": ["PyYAML"], "bs4": ["beautifulsoup4"]})

    assert sorted(fault.partition(",")[0] for fault in faults) == ["a.py imports bs4", "a.py imports pytest"]
