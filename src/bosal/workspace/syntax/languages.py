"""The grammars that come with ast-grep, and the files that each is for."""

import os.path

from bosal.core.errors import ToolError

_EXTENSIONS = {
    "bash": "sh bash zsh", "c": "c h", "cpp": "cpp cc cxx c++ hpp hh h", "csharp": "cs", "css": "css", "dart": "dart",
    "elixir": "ex exs", "go": "go", "haskell": "hs", "hcl": "tf hcl", "html": "html htm", "java": "java",
    "javascript": "js mjs cjs jsx", "json": "json", "kotlin": "kt kts", "lua": "lua", "nix": "nix", "php": "php",
    "python": "py pyi", "ruby": "rb", "rust": "rs", "scala": "scala sc", "solidity": "sol", "swift": "swift",
    "typescript": "ts mts cts tsx", "yaml": "yaml yml",
}  # fmt: skip
_OTHER_NAMES = {"c#": "csharp", "golang": "go", "shell": "bash", "terraform": "hcl"}
_NOT_CODE = ("css", "html", "json", "yaml")
"""Nearly any pattern is valid in these, so in a folder they are searched only if asked for."""
_BY_EXTENSION = {each: name for name, extensions in reversed(_EXTENSIONS.items()) for each in extensions.split()}


def named(written: str) -> str:
    """By its name or an extension. Raises ToolError, where ast-grep itself would panic."""
    name = written.strip().lower().removeprefix(".")
    if known := name if name in _EXTENSIONS else _OTHER_NAMES.get(name) or _BY_EXTENSION.get(name):
        return known
    raise ToolError(f"There is no language {written!r}. Use one of {', '.join(_EXTENSIONS)}; or use grep.")


def of_file(path: str, wanted: str, *, alone: bool) -> str:
    """The language to read it in, or nothing to skip it. `alone` means that the call names this very file."""
    extension = _extension(path)
    if wanted:
        return wanted if alone or extension in _EXTENSIONS[wanted].split() else ""
    language = _BY_EXTENSION.get(extension, "")
    return language if alone or language not in _NOT_CODE else ""


def grammar(path: str, language: str) -> str:
    return "tsx" if (language, _extension(path)) == ("typescript", "tsx") else language


def _extension(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()
