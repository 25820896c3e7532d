"""What a project's skills and commands need trust for: to run commands, and to spare questions.

Their prose needs none, like that of `AGENTS.md`, so editing it does not bring the question back.
"""

import os.path
from collections.abc import Sequence
from pathlib import Path

from bosal.config.trust import Request
from bosal.skills.files import Source, read_all
from bosal.skills.places import Place
from bosal.skills.template import pieces


def requests_of(source: Source, root: Path) -> list[Request]:
    if source.place.own or source.place.kind == "agent":
        return []
    file = root / os.path.relpath(source.path, root)  # It is shown relative to the root, even from above that.
    asked = {
        "allowed-tools": source.document.names("allowed-tools"),
        "runs": [piece.text for piece in pieces(source.document.body) if piece.is_command],
    }
    return [Request(file, (key,), value) for key, values in asked.items() for value in dict.fromkeys(values)]


def trust_requests(places: Sequence[Place], root: Path) -> list[Request]:
    """There are no rules yet to say what may be read, but only the user sees these."""
    found = (each for place in places if not place.own for each in read_all(place, lambda _: True))
    return [request for each in found if isinstance(each, Source) for request in requests_of(each, root)]
