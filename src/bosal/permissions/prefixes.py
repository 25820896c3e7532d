"""How much of a command "always" saves.

A start is listed only if it names one job, which no further word turns into running any given code or destroying
work. So `make test` is missing, since `clean` may follow. Whatever is not listed is saved exactly.
"""

import re
from itertools import takewhile

from bosal.shell.parsing import Command

_FOLDER = r"(?:[\w./-]*/)?"
_RUNNER = r"(?:(?:uv|poetry|pipenv|pdm) run|(?:bundle|pnpm) exec|npx|bunx|python[\d.]* -m)"
_JOBS = (
    r"git (?:add|commit|merge|cherry-pick|revert|init)",
    r"(?:npm|pnpm|yarn|bun) (?:install|i|ci|add)",
    r"(?:npm|pnpm|yarn|bun) (?:run )?(?:test|lint|build|check|typecheck|format|dev|start)(?::[\w:-]+)?",
    r"cargo (?:build|check|test|clippy|fmt|doc|bench|add)",
    r"go (?:build|test|vet|fmt|get|mod (?:tidy|download))",
    r"(?:dotnet|swift) (?:build|test)|(?:mix|deno) test",
    r"(?:uv )?pip[\d.]* install|(?:uv|poetry) (?:add|lock|sync|install)|bundle install",
    r"ruff (?:check|format)|(?:playwright|rails) test",
    r"pytest|unittest|mypy|pyright|pylint|flake8|black|isort|jest|vitest|mocha|eslint|prettier|tsc|rspec|rubocop|phpunit",
    r"ctest|shellcheck|mkdir",
)
_START = re.compile(rf"(?:{_FOLDER}{_RUNNER} ){{0,2}}{_FOLDER}(?:{'|'.join(_JOBS)})(?= )")


def prefix_of(command: Command) -> str:
    """Empty if only the very command should be allowed."""
    plain = takewhile(lambda word: word.literal and re.fullmatch(r"[\w./:-]+", word.text), command.words)
    found = _START.match("".join(f"{word.text} " for word in plain))
    simple = all(re.fullmatch(r"\w+=[\w./:-]*", each) for each in command.assignments)
    return " ".join((*command.assignments, found[0])) if found and simple else ""
