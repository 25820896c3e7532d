"""The fake provider on loopback, for any client in any process."""

import socket
import socketserver
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from typing import Any

from bosal.testing.script import Raw

Answerer = Callable[[str, str, Mapping[str, str], bytes], Raw]
"""Takes the method, path, headers and body, as `FakeProvider.answer` does."""


class _Server(socketserver.ThreadingTCPServer):
    def __init__(self, listener: socket.socket, answer: Answerer) -> None:
        self.answer = answer
        self.closing = threading.Event()
        self.connections: set[socket.socket] = set()
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener

    def run(self) -> None:
        while not self.closing.is_set():
            self.handle_request()

    def get_request(self) -> tuple[socket.socket, Any]:
        connection, address = super().get_request()
        self.connections.add(connection)
        return connection, address

    def close_request(self, request: Any) -> None:
        self.connections.discard(request)
        super().close_request(request)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def log_message(self, format: str, *args: Any) -> None:
        """The default writes to stderr, over the app's screen."""

    def handle(self) -> None:
        with suppress(OSError):  # A client may hang up at any point.
            super().handle()

    def _body(self) -> bytes:
        try:
            if self.headers.get("transfer-encoding", "").lower() != "chunked":
                return self.rfile.read(int(self.headers.get("content-length", 0)))
            body = b""
            while size := int(self.rfile.readline().partition(b";")[0], 16):
                body += self.rfile.read(size + 2)[:size]
            self.rfile.readline()
            return body
        except ValueError as error:
            self.send_error(400, "The length of the body is not valid")
            raise ConnectionAbortedError from error

    def do_POST(self) -> None:
        body = self._body()
        headers = {name.lower(): value for name, value in self.headers.items()}
        raw = self.server.answer(self.command, self.path, headers, body)
        self.send_response(raw.status)
        for name, value in {**raw.headers, "transfer-encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in filter(None, raw.chunks):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            if raw.pace:
                self.server.closing.wait(raw.pace)
        if raw.stall:
            self.rfile.read(1)  # Returns when either side hangs up.
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST


@contextmanager
def serve(answer: Answerer, port: int = 0) -> Iterator[str]:
    """Yields the base URL."""
    listener = socket.create_server(("127.0.0.1", port))
    address = listener.getsockname()
    with _serving(listener, answer, lambda: socket.create_connection(address).close()):
        yield f"http://127.0.0.1:{address[1]}/v1"


def serve_on(listener: socket.socket, answer: Answerer) -> AbstractContextManager[None]:
    """For a socket of another network namespace, which nothing here can connect to. It is closed at the end."""
    return _serving(listener, answer, lambda: listener.shutdown(socket.SHUT_RDWR))


@contextmanager
def _serving(listener: socket.socket, answer: Answerer, wake: Callable[[], None]) -> Iterator[None]:
    """`wake` ends the thread's wait for a connection, so that it need not poll."""
    with _Server(listener, answer) as server:
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        try:
            yield
        finally:
            server.closing.set()
            wake()
            thread.join()
            for connection in list(server.connections):
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
