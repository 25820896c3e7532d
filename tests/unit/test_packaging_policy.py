from email import message_from_string
from types import SimpleNamespace

import httpx
import pytest
import respx
from packaging.requirements import Requirement

from scripts import check_dependencies as policy
from scripts import check_package


def installed(**packages):
    """Each package as its version, then lines of its metadata."""

    def find(name):
        version, *lines = packages[name]
        fields = message_from_string("\n".join(lines))
        return SimpleNamespace(version=version, metadata=fields, requires=fields.get_all("Requires-Dist"))

    return find


@pytest.mark.parametrize(
    ("requirement", "faults"),
    [
        ("a>=1,<2", []),
        ("a~=1.2", []),
        ("regex>=2024.11", []),
        ("a>=1", ["a>=1 has no upper bound."]),
        ("a<2", ["a<2 has no lower bound."]),
        ("a @ https://example.invalid/a.whl", ["a comes from a URL. Require a release."]),
    ],
)
def test_a_requirement_has_both_bounds_and_no_url(requirement, faults):
    assert list(policy.bound_faults([Requirement(requirement)])) == faults


@pytest.mark.parametrize("line", ["a>=1", "a @ https://example.invalid/a.whl", "--index-url x", "a==1  # from here"])
def test_the_lock_holds_only_names_and_versions(line):
    with pytest.raises(ValueError, match="only NAME==VERSION"):
        policy.read_lock(f"b==1 ; sys_platform == 'linux'\r\n\r\n{line}\r\n")


@pytest.mark.parametrize(
    ("lock", "faults"),
    [
        ("a==1.5\nb==2\nold==1 ; python_version < '3'", []),
        ("a==1.5", ["The lock file has no version for b>=2. Run `make lock`."]),
        ("a==2\nb==2", ["The lock file has no version for a<2. Run `make lock`."]),
        ("a==1.4\nb==2", ["a 1.5 is installed, and the lock file has 1.4."]),
        ("a==1.5\nb==2\nc==1", ["The lock file has c, which nothing needs. Run `make lock`."]),
    ],
)
def test_the_lock_is_in_step_with_direct_and_indirect_requirements(lock, faults):
    find = installed(a=["1.5", "Requires-Dist: b>=2; extra == 'fast'", "Requires-Dist: c; extra == 'other'"], b=["2"])

    needed = policy.with_indirect([Requirement("a[fast]<2")], find)

    assert list(policy.lock_faults(needed, policy.read_lock(lock), find)) == faults


@pytest.mark.parametrize(
    ("name", "line", "allowed"),
    [
        ("a", "License-Expression: GPL-2.0-only OR MIT", True),
        ("a", "Classifier: License :: OSI Approved :: BSD License", True),
        ("pyte", "License: LGPL-3.0-only", True),
        ("a", "License: LGPL-3.0-only", False),
        ("a", "License-Expression: MIT AND AGPL-3.0-only", False),
        ("a", "Summary: No licence", False),
    ],
)
def test_a_licence_must_be_stated_and_permissive(name, line, allowed):
    faults = list(policy.licence_faults({Requirement(name)}, installed(**{name: ["1", line]})))

    assert len(faults) == (0 if allowed else 1)


@respx.mock
def test_an_advisory_is_a_fault_of_its_release():
    respx.post(policy.OSV).respond(json={"results": [{}, {"vulns": [{"id": "TEST-1"}]}]})

    assert policy.advisory_faults(policy.read_lock("a==1\nb==2")) == ["b 2 has the advisory TEST-1."]


@respx.mock
def test_without_a_network_advisories_are_skipped_and_it_says_so(capsys):
    respx.post(policy.OSV).mock(side_effect=httpx.ConnectError)

    assert policy.advisory_faults(policy.read_lock("a==1")) == []
    assert "skipped" in capsys.readouterr().out


def test_an_archive_may_neither_lack_a_tracked_file_nor_hold_another():
    tracked = {"src/bosal/a.py", "src/bosal/data.tsv"}

    faults = check_package.faults(tracked, {*tracked, "PKG-INFO", ".env"}, {"bosal/a.py", "bosal-1.dist-info/RECORD"})

    assert faults == [
        "The sdist holds .env, which is not tracked source.",
        "The wheel lacks src/bosal/data.tsv. Add it to the allow-list.",
    ]
