"""The fake provider as a respx route: the real client runs, and no socket opens."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

import anyio
import httpx

from bosal.testing.script import Raw
from bosal.testing.server import Answerer

BASE_URL = "http://fake.invalid/v1"


class _Body(httpx.AsyncByteStream):
    def __init__(self, raw: Raw, request: httpx.Request) -> None:
        self._raw = raw
        self._request = request

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self._raw.chunks:
            await anyio.sleep(self._raw.pace)
            yield chunk
        if self._raw.stall:
            # respx stands in for the layer that keeps time, so the client's timeout is kept here.
            with anyio.move_on_after(self._request.extensions["timeout"]["read"]):
                await anyio.sleep_forever()
            raise httpx.ReadTimeout("", request=self._request)


@contextmanager
def route(answer: Answerer, base_url: str = BASE_URL) -> Iterator[str]:
    """Yields the base URL. A request to any other address fails."""
    import respx

    def respond(request: httpx.Request) -> httpx.Response:
        raw = answer(request.method, request.url.raw_path.decode(), request.headers, request.content)
        return httpx.Response(raw.status, headers=raw.headers, stream=_Body(raw, request))

    with respx.mock(assert_all_called=False) as router:
        router.route(url__startswith=base_url).mock(side_effect=respond)
        yield base_url
