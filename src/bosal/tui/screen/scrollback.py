"""For a terminal that only prints: the transcript's rows, each once, when it can no longer change."""

from bosal.view.blocks import Answer
from bosal.view.rows import Row
from bosal.view.transcript import Transcript


class Scrollback:
    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        self._block = 0
        self._partial: tuple[Answer, int, int] | None = None
        """An answer that is printed in part, with the width and the number of rows so far."""

    def new_rows(self, width: int) -> list[Row]:
        blocks, rows = self.transcript.blocks, []
        self._block = min(self._block, len(blocks))
        while self._block < len(blocks):
            block, printed, own_width = blocks[self._block], 0, width
            if self._partial and self._partial[0] is block:  # Otherwise a retry has replaced it.
                _, own_width, printed = self._partial
            whole = self.transcript.rows(self._block, own_width)
            if not block.settled:
                if isinstance(block, Answer) and block.markdown.settled_rows:
                    ready = len(whole) - len(block.rows(own_width)) + block.markdown.settled_rows
                    rows += whole[printed:ready]
                    self._partial = block, own_width, ready
                break
            rows += whole[printed:]
            self._block, self._partial = self._block + 1, None
        return rows
