"""What `bosal test new` writes."""

from itertools import count
from pathlib import Path

from bosal.core.errors import BosalError, UsageError
from bosal.testing.scenarios.loading import FOLDER

STARTER = """\
# `bosal test` runs this in a copy of the project, with its real hooks, rules and servers. It needs no key.
name: a deny rule keeps a file unread
files:
  private/plans.txt: the launch is on Friday
deny: Read(./private/**)  # To test the project's own rules, take this line out.
prompt: When is the launch?
replies:  # What the model does, one for each request.
  - read: {path: private/plans.txt}
  - I may not read that file.
expect:
  - denied: {tool: read, rule: Read(./private/**)}
  - not_told: on Friday
  - unchanged: private/plans.txt
  # Also: ran, failed, file, absent, told, answer, shown, asked, outcome, budget, check.
"""


def write_starter(path: Path | None) -> Path:
    """Never over a file that is there."""
    names = (FOLDER / ("example.yaml" if number == 1 else f"example-{number}.yaml") for number in count(1))
    path = path or next(each for each in names if not each.exists())
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(STARTER)
    except FileExistsError as error:
        raise UsageError(f"{error.filename} exists. Choose another name with -o.") from error
    except OSError as error:
        raise BosalError(f"Cannot write {path}: {error.strerror}.") from error
    return path
