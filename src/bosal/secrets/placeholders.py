"""Editing a file whose secrets the model knows only by their placeholders.

The edit is worked out on a text in which each secret is one private-use character. So no quote can match part
of a secret or of a placeholder, and neither success nor failure tells anything about the value.
"""

import re
from collections import Counter
from itertools import count

from bosal.core.errors import ToolError
from bosal.secrets.shapes import SHORTEST
from bosal.secrets.values import Secrets, replaced

PLACEHOLDER = r"(?i)\[secret: ?[0-9a-f]{4,}\]?"
"""Also one that was miscopied, which must no more reach a file than a true one."""
_PRIVATE_USE = 0xF0000


class FileSecrets:
    """One file's secrets. `arguments` are the texts that the edit brings."""

    def __init__(self, secrets: Secrets, original: str, *arguments: str) -> None:
        self._secrets = secrets
        self._original = original
        spans = secrets.spans(original)
        taken = set(original).union(*arguments) if spans else set()
        free = (char for char in map(chr, count(_PRIVATE_USE)) if char not in taken)
        self._counts = Counter(original[start:end] for start, end in spans)
        self._signs = dict(zip(self._counts, free, strict=False))
        self._values = {sign: value for value, sign in self._signs.items()}
        self._by_placeholder = {secrets.placeholder(value): sign for value, sign in self._signs.items()}
        self.text = replaced(original, spans, self._signs.__getitem__)

    def hide(self, argument: str) -> str:
        """Text from the model, in the terms of `text`. Raises ToolError."""

        def sign_for(match: re.Match[str]) -> str:
            if sign := self._by_placeholder.get(match[0]):
                return sign
            if match[0] in self._original:  # The file has these very characters.
                return match[0]
            raise ToolError(
                f"{match[0]} stands for a secret that is not in this file, so nothing was written. A placeholder "
                "works only in the file that holds its value: read that again and copy it exactly. To use a secret "
                "elsewhere, have the code read it from its variable or file, or ask the user to put it in."
            )

        # A token that the model itself wrote into the file is one that it may quote.
        argument = replaced(argument, self._secrets.spans(argument), lambda value: self._signs.get(value, value))
        return re.sub(PLACEHOLDER, sign_for, argument)

    def explain(self, message: str) -> str:
        """A message that quotes `text`, as the model should get it."""
        return message.translate({ord(sign): placeholder for placeholder, sign in self._by_placeholder.items()})

    def reveal(self, edited: str) -> str:
        """The edited text with the real values in it. Raises ToolError."""
        if not self._values:
            return edited
        pieces = re.split(f"([{''.join(self._values)}])", edited)
        text = "".join(self._values.get(piece, piece) for piece in pieces)
        masked, left, at = set(self._secrets.spans(text)), self._counts.copy(), 0
        for piece in pieces:
            value = self._values.get(piece, piece)
            if piece in self._values:
                left[value] -= 1
                # The model may write a short one by chance, as with a stock password for one more service.
                if left[value] < 0 and len(value) >= SHORTEST:
                    raise self._refusal(value, "can be kept, moved or removed, but not copied")
                if (at, at + len(value)) not in masked:
                    raise self._refusal(value, "would no longer be recognised there. Keep the text that is next to it")
            at += len(value)
        return text

    def _refusal(self, value: str, problem: str) -> ToolError:
        secret = self._secrets.placeholder(value)
        return ToolError(
            f"Nothing was written: {secret} {problem}. If that will not do, ask the user to make the edit."
        )
