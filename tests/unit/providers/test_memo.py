import weakref

from bosal.core.entries import Reply
from bosal.providers.dialects.base import once_per_reply


class Encoded:
    pass


def test_a_reply_is_encoded_once_for_a_route_and_again_for_another():
    encode, reply, route = once_per_reply(lambda route, reply: Encoded()), Reply("m"), object()

    first, again, other = encode(route, reply), encode(route, reply), encode(object(), reply)

    assert (again is first, other is first) == (True, False)


def test_nothing_is_kept_of_a_reply_that_has_left_the_window():
    encode, reply = once_per_reply(lambda route, reply: Encoded()), Reply("m")
    made = weakref.ref(encode(None, reply))

    del reply

    assert made() is None
