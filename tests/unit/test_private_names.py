import ast
import inspect
from importlib import import_module
from pathlib import Path

import bosal
from bosal.tui import driver

APP = Path(bosal.__file__).parent / "tui"
KEPT = {"_disable_notifications", "_disable_tooltips", "_file", "_handle_exception", "_xterm_parser"}


def private_names(source):
    fields = {ast.Attribute: "attr", ast.FunctionDef: "name", ast.AsyncFunctionDef: "name", ast.alias: "name"}
    fields[ast.ImportFrom] = "module"
    names = (getattr(node, fields[type(node)]) or "" for node in ast.walk(ast.parse(source)) if type(node) in fields)
    return {part for name in names for part in name.split(".") if part.startswith("_") and not part.endswith("__")}


def test_only_the_driver_uses_private_names_of_textual_and_textual_still_has_them():
    bases = ("app", "dom", "driver", "drivers.linux_driver", "message_pump", "widget")
    textuals = set().union(*(private_names(inspect.getsource(import_module(f"textual.{each}"))) for each in bases))
    sources = {path: path.read_text() for path in APP.rglob("*.py")}
    # A module that only holds the app can reach into it too.
    reaching = {path for path, text in sources.items() if "from textual" in text or ".app._" in text}

    used = {path: names for path in reaching if (names := private_names(sources[path]) & textuals - {"_typeshed"})}

    assert used == {Path(driver.__file__): KEPT}
