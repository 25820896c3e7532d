"""These sort before the other live tests, which use the sign-in that they leave."""

import time

from msgspec.structs import replace

from tests.live.harness import SIGN_IN_SECONDS, for_each


@for_each("login")
def test_login_saves_tokens_that_have_not_expired(live):
    earlier = live.saved_tokens()

    status = live.bosal("auth", "login", "chatgpt", seconds=SIGN_IN_SECONDS, stdin=None, stderr=None).returncode

    assert status == 0
    tokens = live.saved_tokens()
    assert tokens not in (None, earlier)
    assert not tokens.is_due(time.time())


@for_each("refresh")
def test_an_expired_token_is_refreshed_and_the_new_one_works(live):
    expired = replace(live.saved_tokens(), expires_at=0)
    with live.vault.file.lock():
        live.vault.put("chatgpt", "sign_in", expired.encode())

    live.run("Say OK. Use no tool.")

    tokens = live.saved_tokens()
    assert not tokens.is_due(time.time())
    assert replace(tokens, expires_at=0) != expired
