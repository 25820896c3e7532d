"""Textual's terminal driver, with bosal's decoder in front of its own and a terminal that may vanish."""

import codecs
import io
import os
import select
from typing import TYPE_CHECKING, Any

from textual import events
from textual._xterm_parser import XTermParser
from textual.drivers.linux_driver import LinuxDriver

from bosal.tui.screen.decoding import Decoder, Piece, typed_ahead

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_EXIT_CHECK_SECONDS = 0.1


class _Forgiving(io.FileIO):
    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(memoryview(data))


class Driver(LinuxDriver):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        # A thread writes this through a bounded queue. If a closed terminal killed that thread, the queue
        # would fill and the app could never exit.
        self._file = io.TextIOWrapper(io.BufferedWriter(_Forgiving(2, "w", closefd=False)), "utf-8")

    def run_input_thread(self) -> None:
        parser, decoder = XTermParser(), Decoder()
        characters = codecs.getincrementaldecoder("utf-8")("replace")
        early = bool(select.select([self.fileno], [], [], 0)[0])
        while not self.exit_event.is_set():
            if select.select([self.fileno], [], [], decoder.patience or _EXIT_CHECK_SECONDS)[0]:
                try:
                    data = os.read(self.fileno, 1 << 16)
                except OSError:
                    data = b""
                if not data:  # It has hung up, and the signal for that ends the app.
                    return
                text = characters.decode(data)
                pieces, early = decoder.feed(typed_ahead(text) if early else text), False
            else:
                pieces = decoder.flush()
            for piece in pieces:
                self._post(piece, parser)
            for message in parser.tick():
                self.process_message(message)

    def _post(self, piece: Piece, parser: XTermParser) -> None:
        if piece.kind == "keys":
            for message in parser.feed(piece.text):
                self.process_message(message)
        else:
            self.process_message(events.Paste(piece.text) if piece.kind == "paste" else events.Key(piece.text, None))
