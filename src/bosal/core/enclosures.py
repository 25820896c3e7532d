"""A prompt that brings more than words, as one from an editor does."""

from collections.abc import Iterable
from typing import Self

from bosal.core.messages import Image


class Enclosing(str):
    """It is still its text, so whatever it brings waits in the queue with it, and is refused or taken back with it."""

    images: tuple[Image, ...]
    documents: tuple[str, ...]
    """Each goes to the model as a note. The user did not write them, so they hold no mention and no command."""

    def __new__(cls, text: str, images: Iterable[Image] = (), documents: Iterable[str] = ()) -> Self:
        made = super().__new__(cls, text)
        made.images, made.documents = tuple(images), tuple(documents)
        return made

    @classmethod
    def of(cls, prompt: str) -> "Enclosing":
        return prompt if isinstance(prompt, Enclosing) else cls(prompt)
