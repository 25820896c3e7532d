"""Compactions as version 1 wrote them. If they stop opening, mend the code and leave the file alone."""

import json
from pathlib import Path

import msgspec

from bosal.context.handles import handle, text_of
from bosal.context.window import Window
from bosal.core.entries import Entry, Totals, as_note

SAMPLE = Path(__file__).parents[3] / "fixtures" / "formats" / "v1" / "compactions.jsonl"
WRITTEN = [json.loads(line) for line in SAMPLE.read_text().splitlines()]


def said(log):
    return [text_of(message) for message in Window(log, None).request().messages]


def test_version_1_compactions_open_with_every_field_and_mean_what_they_meant():
    log = msgspec.convert(WRITTEN, list[Entry])

    read = msgspec.json.decode(msgspec.json.encode(log))

    summary = as_note("Summary of the work so far:\nThe sign has a typo.")
    assert all(old.keys() <= new.keys() for old, new in zip(WRITTEN, read, strict=True))
    assert said(log[:-1]) == [f"Fix the sign.\n\n{summary}\n\nGo on."]
    assert said(log) == ["Fix the sign.", 'read {"path":"sign.txt"}', "1\topne", "Go on."]
    assert (Window(log[:-1], None).ratio, Totals.of(log).known_cost) == (1.25, 0.5)


def test_a_handle_that_version_1_gave_out_names_the_same_entry():
    log = msgspec.convert(WRITTEN, list[Entry])

    assert log[4].receipt[0].handle == handle(log[3])
