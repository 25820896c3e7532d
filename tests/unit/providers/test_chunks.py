import h11
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bosal.net.chunks import join_chunks

HEAD = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n"


def body_events(*arrivals):
    join_chunks()
    connection = h11.Connection(h11.CLIENT)
    connection.send(h11.Request(method="GET", target="/", headers=[("host", "a")]))
    for data in (HEAD, *arrivals):
        connection.receive_data(data)
        while (event := connection.next_event()) not in (h11.NEED_DATA, h11.PAUSED):
            if not isinstance(event, h11.Response):
                yield bytes(event.data) if isinstance(event, h11.Data) else "end"


def framed(*chunks):
    return b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks)


def test_chunks_that_arrive_together_come_as_one_and_none_waits_for_the_next():
    assert list(body_events(framed(b"a", b"b"), framed(b"c", b""))) == [b"ab", b"c", "end"]


@given(st.lists(st.binary(min_size=1, max_size=20), max_size=8), st.integers(1, 40))
def test_a_body_is_the_same_however_it_arrives(chunks, size):
    wire = framed(*chunks, b"")

    *data, end = body_events(*(wire[at : at + size] for at in range(0, len(wire), size)))

    assert (b"".join(data), end) == (b"".join(chunks), "end")


@pytest.mark.parametrize("after", [[b"not hex\r\n"], [b"", b""]], ids=["broken", "closed"])
def test_what_came_before_a_fault_is_given_out_before_the_fault_is_raised(after):
    events = body_events(framed(b"a") + after[0], *after[1:])

    assert next(events) == b"a"
    with pytest.raises(h11.RemoteProtocolError):
        next(events)
