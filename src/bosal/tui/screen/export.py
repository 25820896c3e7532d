"""A transcript as text for outside the app."""

from collections.abc import Iterator, Sequence

from bosal.core.text import one_line
from bosal.tui.screen.menu import Choice
from bosal.view.blocks import Answer, Block, Said
from bosal.view.markdown import code_blocks
from bosal.view.rows import BLANK, Row
from bosal.view.transcript import Transcript


def everything(transcript: Transcript, width: int) -> Iterator[Row]:
    """With nothing folded."""
    for block in transcript.blocks:
        yield from block.lay_out(width, opened=True)
        yield BLANK


def copyable(blocks: Sequence[Block]) -> Iterator[Choice]:
    """Messages and their code blocks as source text, the latest first."""
    for block in reversed(blocks):
        if isinstance(block, Answer | Said):
            text = block.source()
            yield Choice(one_line(text, 200), "answer" if isinstance(block, Answer) else "you", text)
        if isinstance(block, Answer):
            for language, code in code_blocks(block.source()):
                yield Choice(f"  {one_line(code, 200)}", f"{language} code".strip(), code)
