import json
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from bosal.auth import file, vault
from bosal.auth.errors import CredentialError
from bosal.config.providers import Vendor
from bosal.core.errors import ProviderError, UsageError
from tests.support.child import fake_keyrings
from tests.support.credentials import DISABLED, HANGING, LEAKING, LOCKED, MISSING, WORKING, credentials_in

VENDOR = Vendor(key_variables=("FIRST_KEY", "SECOND_KEY"))


@pytest.fixture(params=[WORKING, MISSING], ids=["keyring", "file"])
def reopen(request, project):
    """Each call is like a new process."""
    return lambda folder=project.home: credentials_in(folder, request.param)


@pytest.fixture
def path(project):
    return project.home / "credentials.json"


@pytest.mark.parametrize("place", ["FIRST_KEY", "SECOND_KEY", "config", "keyring", "file"])
async def test_every_place_gives_a_trimmed_key_and_names_itself(project, path, place):
    pasted = ' "sk-secret"\n'
    environ = {"FIRST_KEY": " ", place: pasted}
    credentials = credentials_in(project.home, WORKING if place == "keyring" else MISSING, **environ)
    vendor = replace(VENDOR, api_key=pasted) if place == "config" else VENDOR
    if place in ("keyring", "file"):
        credentials.save("acme", pasted)

    found, source = credentials.find("acme", vendor), credentials.key_source("acme", vendor)

    names = {"config": "providers.acme.api_key", "keyring": "the system keyring", "file": str(path)}
    assert (found.secret, found.source) == ("sk-secret", names.get(place, place))
    assert await source.key() == "sk-secret"
    assert "sk-secret" not in f"{found!r} {found} {source!r}"


@pytest.mark.parametrize(
    ("environ", "configured", "wins"),
    [({"FIRST_KEY": "1", "SECOND_KEY": "2"}, "3", "1"), ({"SECOND_KEY": "2"}, "3", "2"), ({}, "3", "3"), ({}, "", "4")],
)
def test_the_environment_wins_over_config_which_wins_over_what_is_saved(project, environ, configured, wins):
    credentials = credentials_in(project.home, WORKING, **environ)
    credentials.save("acme", "4")

    assert credentials.find("acme", replace(VENDOR, api_key=configured)).secret == wins


class TestEachStore:
    async def test_starts_empty_and_makes_no_file_to_say_so(self, reopen, project):
        credentials = reopen()

        assert credentials.saved() == []
        assert credentials.find("acme", VENDOR) is None
        assert await credentials.key_source("acme", VENDOR).key() == ""
        assert list(project.home.iterdir()) == []

    def test_keeps_the_latest_key_of_each_provider(self, reopen):
        for provider, key in [("zed", "z"), ("acme", "old"), ("acme", "new")]:
            reopen().save(provider, key)

        assert [(name, reopen().find(name, VENDOR).secret) for name in reopen().saved()] == [
            ("acme", "new"),
            ("zed", "z"),
        ]

    def test_erases_only_the_key_that_is_removed(self, reopen, path):
        reopen().save("acme", "sk-gone")
        reopen().save("zed", "sk-kept")

        assert [reopen().remove("acme"), reopen().remove("acme")] == [True, False]

        everything = f"{path.read_text()} {fake_keyrings.entries()}"
        assert (everything.count("sk-gone"), everything.count("sk-kept")) == (0, 1)
        assert reopen().saved() == ["zed"]

    @pytest.mark.parametrize("pasted", ["", ' "" \n', "a\nb"])
    def test_keeps_the_old_key_when_the_new_one_is_impossible(self, reopen, pasted):
        reopen().save("acme", "old")

        with pytest.raises(UsageError):
            reopen().save("acme", pasted)

        assert reopen().find("acme", VENDOR).secret == "old"

    def test_keeps_two_homes_apart_even_if_one_is_a_copy(self, reopen, project):
        reopen().save("acme", "mine")
        other = shutil.copytree(project.home, project.user / "copy")

        reopen(other).save("acme", "theirs")
        reopen(other).remove("acme")

        assert reopen().find("acme", VENDOR).secret == "mine"

    def test_loses_no_save_among_many_at_once(self, reopen):
        names = [f"p{number}" for number in range(6)]

        with ThreadPoolExecutor(len(names)) as pool:
            list(pool.map(lambda name: reopen().save(name, f"key-{name}"), names))

        assert [reopen().find(name, VENDOR).secret for name in names] == [f"key-{name}" for name in names]

    def test_leaves_nothing_that_others_can_read(self, reopen, project):
        home = project.user / "new"

        reopen(home).save("acme", "key")

        assert stat.S_IMODE(home.stat().st_mode) == 0o700
        assert {stat.S_IMODE(each.stat().st_mode) for each in home.iterdir()} == {0o600}

    def test_keeps_fields_that_it_does_not_know(self, reopen, path):
        future = {"kind": "passkey", "place": "chip", "slot": 4}
        acme = {"kind": "key", "place": "file", "secret": "old", "label": "work"}
        path.write_text(json.dumps({"version": 1, "later": [1], "providers": {"future": future, "acme": acme}}))

        reopen().save("acme", "new")

        document = json.loads(path.read_text())
        assert (document["later"], document["providers"]["future"]) == ([1], future)
        assert document["providers"]["acme"]["label"] == "work"
        with pytest.raises(CredentialError, match="Upgrade bosal"):
            reopen().find("future", VENDOR)

    @pytest.mark.parametrize(
        ("content", "problem"),
        [
            (b'{"version": 1, "providers": {"a": {"secret": "sk-secret', "is damaged"),
            (b'{"version": 1, "providers": {"a": "sk-secret"}}', "is damaged"),
            (b'{"a": "sk-secret"}', "is damaged"),
            (b'{"sk-secret\xff": 1}', "is damaged"),
            (b'{"version": 2, "providers": []}', "was written by a newer bosal"),
        ],
    )
    def test_never_overwrites_a_file_that_it_cannot_read(self, reopen, path, content, problem):
        path.write_bytes(content)

        for attempt in (lambda: reopen().save("acme", "key"), lambda: reopen().remove("a"), reopen().saved):
            with pytest.raises(CredentialError, match=f"{path} {problem}") as failure:
                attempt()
            assert "sk-secret" not in str(failure.value)

        assert (path.read_bytes(), fake_keyrings.entries()) == (content, {})

    async def test_serves_a_key_that_was_saved_after_a_rejection(self, reopen):
        reopen().save("acme", "wrong")
        source = reopen().key_source("acme", VENDOR)
        await source.key()

        reopen().save("acme", "right")

        assert [await source.key(), await source.key(rejected="wrong")] == ["wrong", "right"]


@pytest.mark.parametrize(
    ("backend", "reason"),
    [
        (MISSING, "there is no system keyring"),
        (DISABLED, "the system keyring is turned off"),
        (LOCKED, "the system keyring is locked"),
        (HANGING, "the system keyring did not answer"),
        (LEAKING, "the system keyring failed with RuntimeError"),
        ("no.such.Keyring", "the system keyring failed with ModuleNotFoundError"),
    ],
)
def test_saving_falls_back_to_the_file_and_says_why(project, path, monkeypatch, backend, reason):
    if backend == HANGING:
        monkeypatch.setattr(vault, "ANSWER_SECONDS", 0.01)
    credentials = credentials_in(project.home, backend)

    where = credentials.save("acme", "sk-secret")

    assert where == f"{path} (owner-only), because {reason}"
    assert credentials.find("acme", VENDOR).secret == "sk-secret"


async def test_a_key_in_a_locked_keyring_is_listed_and_its_use_names_the_cure(project):
    credentials_in(project.home, WORKING).save("acme", "sk-secret")
    locked = credentials_in(project.home, LOCKED)

    assert locked.saved() == ["acme"]
    with pytest.raises(ProviderError, match=r"keyring is locked\. Unlock it, or run `bosal auth login acme`"):
        await locked.key_source("acme", VENDOR).key()


def test_a_key_that_was_deleted_from_the_keyring_by_hand_names_the_cure(project):
    credentials = credentials_in(project.home, WORKING)
    credentials.save("acme", "sk-secret")
    fake_keyrings.keep({})

    with pytest.raises(CredentialError, match="gone from the system keyring: run `bosal auth login acme`"):
        credentials.find("acme", VENDOR)


def test_an_old_key_in_the_keyring_neither_hides_a_newer_one_nor_outlives_it(project):
    working = credentials_in(project.home, WORKING)
    working.save("acme", "old")

    credentials_in(project.home, LOCKED).save("acme", "new")

    assert working.find("acme", VENDOR).secret == "new"
    assert working.remove("acme")
    assert fake_keyrings.entries() == {}


def test_a_key_leaves_the_file_once_the_keyring_takes_its_successor(project, path):
    credentials_in(project.home).save("acme", "sk-old")

    where = credentials_in(project.home, WORKING).save("acme", "sk-new")

    assert where == "the system keyring"
    assert "sk-" not in path.read_text()


def test_removing_from_a_locked_keyring_admits_what_is_left(project):
    credentials_in(project.home, WORKING).save("acme", "key")
    locked = credentials_in(project.home, LOCKED)

    with pytest.raises(CredentialError, match="were not erased: the system keyring is locked"):
        locked.remove("acme")

    assert locked.saved() == []


def test_a_linked_file_stays_a_link(project, path):
    path.symlink_to(target := project.user / "kept-elsewhere.json")

    credentials_in(project.home).save("acme", "sk-secret")

    assert path.is_symlink()
    assert "sk-secret" in target.read_text()


def test_a_writer_gives_up_on_a_lock_that_is_never_released(project, monkeypatch):
    monkeypatch.setattr(file, "LOCK_SECONDS", 0)

    with credentials_in(project.home).vault.file.lock(), pytest.raises(CredentialError, match="Another bosal"):
        credentials_in(project.home).save("acme", "key")
