import pytest
from hypothesis import given
from hypothesis import strategies as st

from bosal.core.events import ReasoningDelta, TextDelta
from bosal.core.text import clean
from bosal.providers.replies import DeltaFilter
from bosal.secrets.values import Secrets
from tests.support.secrets import untagged

KEY = "zk-zk-0123456"


def filtered(deltas, key=KEY, *, flush=True):
    secrets, passed = Secrets(), []
    secrets.add(key)
    gate = DeltaFilter(secrets, passed.append)
    for delta in deltas:
        gate.feed(delta)
    if flush:
        gate.flush()
    return passed


@given(st.lists(st.sampled_from([KEY, "zk-", "z", "k-", "0123456", " ", "", "\ud83c", "\udf0d"])))
def test_deltas_join_to_the_same_text_as_if_it_had_come_whole(pieces):
    passed = filtered(map(TextDelta, pieces))

    assert untagged("".join(delta.text for delta in passed)) == clean("".join(pieces)).replace(KEY, "[secret]")
    assert all(delta.text.encode() for delta in passed)


def test_only_what_may_start_a_key_is_held_back():
    assert filtered([TextDelta("so azk-")], flush=False) == [TextDelta("so a")]


def test_held_reasoning_comes_out_before_the_text():
    passed = filtered([ReasoningDelta("fez"), TextDelta("No.")])

    assert passed == [ReasoningDelta("fe"), ReasoningDelta("z"), TextDelta("No.")]


@pytest.mark.parametrize("placeholder", ["", "ollama", "EMPTY", "lm-studio", "not-needed", "sk-no-key-required"])
def test_a_well_known_placeholder_is_no_secret(placeholder):
    code = TextDelta(f'api_key="{placeholder}"')

    assert filtered([code], placeholder) == [code]
