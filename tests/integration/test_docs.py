import re
from pathlib import Path

import msgspec
import pytest

from bosal.config.layers import VARIABLES
from bosal.config.providers import ModelInfo, Vendor
from bosal.config.settings import Settings
from bosal.config.vendors import VENDORS
from bosal.tui.commands import COMMANDS
from bosal.view.keymap import DEFAULTS

ROOT = Path(__file__).parents[2]


def setting_names():
    for name, value in msgspec.structs.asdict(Settings()).items():
        if isinstance(value, msgspec.Struct):
            yield from (f"{name}.{inner}" for inner in value.__struct_fields__)
        elif not isinstance(value, dict):
            yield name


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("*.md", [*setting_names(), *VARIABLES, *Vendor.__struct_fields__, *ModelInfo.__struct_fields__]),
        ("app.md", [*DEFAULTS, *(f"/{name}" for name in COMMANDS)]),
        ("models.md", [*VENDORS, *(vendor.default_model for vendor in VENDORS.values() if vendor.default_model)]),
    ],
    ids=["settings", "keys and commands", "providers"],
)
def test_a_reference_page_names_everything(page, names):
    text = "".join(path.read_text() for path in (ROOT / "docs").glob(page))

    assert [name for name in names if not re.search(rf"`{re.escape(name)}[` ]", text)] == []


def test_every_link_between_pages_leads_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]

    links = [
        page.parent / target for page in pages for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    ]

    assert links
    assert [str(link) for link in links if not link.exists()] == []
