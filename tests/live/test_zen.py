import pytest

from tests.live.harness import Live, for_each

TERMS = (
    "Big Pickle is free for a limited time only, and its privacy terms let what it is sent in that time be used "
    "to improve the model."
)
REFUSAL = (
    "OpenCode serves its free models only to its own client, and refused bosal (FreeTierError), as it documents. "
    "bosal does not imitate that client: use a paid Zen model. This is recorded as refused, not as passed."
)


class LiveBigPickle(Live):
    def missing(self):
        cure = super().missing()
        return cure and f"{cure}. {TERMS.removesuffix('.')}"


@pytest.fixture
def live(check, tmp_path):
    return LiveBigPickle(check, tmp_path.resolve())


@for_each("big-pickle")
def test_big_pickle_which_is_free_for_a_limited_time_and_may_train_on_your_data(live):
    live.model = "big-pickle"

    turn = live.attempt("Count from 1 to 4 in words. Use no tool.")

    live.refused = turn.error.get("code") == "FreeTierError"
    if live.refused:
        pytest.fail(f"{REFUSAL} {TERMS}", pytrace=False)
    assert not turn.result["is_error"], f"{' '.join(turn.result['errors'])} {TERMS}"
    assert "three" in turn.streamed.lower(), TERMS
