"""The reference pages name all that exists, nothing that does not, and the right defaults."""

import re
from typing import get_args

import msgspec
import pytest

from bosal.config.layers import VARIABLES
from bosal.config.providers import VENDORS
from bosal.config.settings import Settings
from bosal.tui.commands import COMMANDS
from bosal.view.keymap import DEFAULTS
from scripts import make_reference
from tests.support.pages import PAGES, ROOT, name_of


def is_struct(kind):
    return isinstance(kind, type) and issubclass(kind, msgspec.Struct)


def settings(values, prefix=""):
    """Each dotted name with its default. A table of named entries, such as providers, gives its entries' type."""
    for field in msgspec.structs.fields(values):
        value, entry = getattr(values, field.name), (None, *get_args(field.type))[-1]
        if isinstance(value, msgspec.Struct):
            yield from settings(value, f"{prefix}{field.name}.")
        else:
            yield f"{prefix}{field.name}", entry if is_struct(entry) else value


SETTINGS = dict(settings(Settings()))
NAMES = [each for name, value in SETTINGS.items() for each in getattr(value, "__struct_fields__", [name])]


def mentions(pattern):
    for page in PAGES:
        for number, line in enumerate(page.read_text().splitlines(), 1):
            yield from ((f"{name_of(page)}:{number}", found) for found in re.findall(pattern, line))


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("*/*.md", [*NAMES, *VARIABLES]),
        ("guide/app.md", [*DEFAULTS, *(f"/{name}" for name in COMMANDS)]),
        ("guide/models.md", [*VENDORS, *(vendor.default_model for vendor in VENDORS.values() if vendor.default_model)]),
    ],
    ids=["settings", "keys and commands", "providers"],
)
def test_a_reference_page_names_everything(page, names):
    text = "".join(path.read_text() for path in (ROOT / "docs").glob(page))

    assert [name for name in names if not re.search(rf"`{re.escape(name)}[` ]", text)] == []


def test_the_page_of_commands_is_what_the_parsers_give_today():
    assert make_reference.TARGET.read_text() == make_reference.page(), "Run `python -m scripts.make_reference`."


def test_no_page_names_a_setting_that_does_not_exist():
    sections = "|".join({name.partition(".")[0] for name in SETTINGS if "." in name})

    named = list(mentions(rf"`((?:{sections})\.(?!(?:py|md|json|toml|yaml|db)\b)\w+)[` .]"))

    assert named
    assert [(place, name) for place, name in named if name not in SETTINGS] == []


def test_no_page_names_a_variable_that_nothing_reads():
    code = "".join(path.read_text() for top in ("src", "tests", "scripts") for path in (ROOT / top).rglob("*.py"))

    # The live tests put their variables' names together.
    named = list(mentions(r"\bBOSAL_(?!LIVE_)[A-Z_]*[A-Z]\b"))

    assert named
    assert [(place, name) for place, name in named if not re.search(rf"{name}\b", code)] == []


def test_a_table_of_defaults_gives_the_real_ones():
    stated = []
    for page in PAGES:
        for table in re.findall(r"^\| \w+ \| Default \|.*\n((?:\|.*\n)+)", page.read_text(), re.MULTILINE):
            for keys, defaults in re.findall(r"^\|([^|]*)\|([^|]*)\|", table, re.MULTILINE):
                words = re.findall(r"\w+(?:\.\d+)?", re.sub(r"(?<=\d),(?=\d{3})", "", defaults))
                stated += [(name_of(page), key, words) for key in re.findall(r"`([\w.]+)`", keys)]

    plain = {key: str(value).lower() for key, value in SETTINGS.items() if isinstance(value, int | float | str)}
    checked = [(page, key, plain[key], words) for page, key, words in stated if plain.get(key)]

    assert checked
    assert [f"{page}: {key} is {real}" for page, key, real, words in checked if real not in words] == []
