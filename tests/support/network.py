"""A network of a test's own, with nothing but loopback, and the registries and sites on it."""

import asyncio
import ctypes
import fcntl
import functools
import hashlib
import io
import json
import multiprocessing
import os
import socket
import ssl
import struct
import tarfile
import threading
import traceback
import warnings
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer

import pytest
import trustme

from bosal.core.events import Answer
from tests.support import boundaries
from tests.support.project import PATIENCE
from tests.support.web import PUBLIC

NAMES = {"registry.test": "127.0.0.1", "site.test": PUBLIC, "inner.test": "10.1.2.3", "keys.test": "169.254.7.7"}
"""All that resolves there. Each address is one of its loopback device."""
_NEW_USER_AND_NETWORK, _SET_FLAGS, _SET_ADDRESS = 0x10000000 | 0x40000000, 0x8914, 0x8916


def enter_own_network():
    """For a process with one thread."""
    user, group = os.getuid(), os.getgid()
    if ctypes.CDLL(None, use_errno=True).unshare(_NEW_USER_AND_NETWORK):
        raise OSError(ctypes.get_errno(), "no network namespace can be made here")
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        Path("/proc/self", name).write_text(text)
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sH22x", b"lo", 1))
        for number, address in enumerate({*NAMES.values()} - {"127.0.0.1"}):
            packed = struct.pack("16sH2x4s16x", b"lo:%d" % number, socket.AF_INET, socket.inet_aton(address))
            fcntl.ioctl(control, _SET_ADDRESS, packed)
    resolve = socket.getaddrinfo

    def by_names(host, port, family=0, type=0, proto=0, flags=0):
        host = host.decode() if isinstance(host, bytes) else host
        host = {**NAMES, "localhost": "127.0.0.1"}.get(host, host)
        return resolve(host, port, family, type, proto, flags | socket.AI_NUMERICHOST)

    socket.getaddrinfo = by_names


def on_own_network(test):
    """Runs an async test in a process of its own, from which no address outside can be reached."""

    def child(report, fixtures):
        try:
            enter_own_network()
            boundaries._Watch.kind = None
            asyncio.run(asyncio.wait_for(test(**fixtures), PATIENCE))
            report.send("")
        except BaseException:
            report.send(traceback.format_exc())

    @functools.wraps(test)
    def parent(**fixtures):
        hearing, report = multiprocessing.Pipe(duplex=False)
        process = multiprocessing.get_context("fork").Process(target=child, args=(report, fixtures))
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning), report:  # xdist has a thread.
            process.start()
        with hearing:
            failure = hearing.recv()
        process.join()
        if failure:
            pytest.fail(failure, pytrace=False)

    return parent


class Answers(list):
    """An approver that keeps the questions, and always gives the same answer."""

    def __init__(self, allow=True, **answer):
        super().__init__()
        self._answer = Answer(allow, **answer)

    async def __call__(self, question):
        self.append(question)
        return self._answer


class Site(ThreadingHTTPServer):
    """Serves `files`, and the packages `tiny` for pip and npm. It lasts as long as the test's process."""

    def __init__(self, host="site.test", *, roots=None, wants=None, port=0, address=None):
        """With `roots`, the file to write its authority to, it speaks TLS. `wants` is an Authorization header."""
        super().__init__((address or NAMES.get(host, host), port), _Handler)
        self.port, self.wants, self.requests = self.server_address[1], wants, []
        self.place = f"{host}:{self.port}"
        self.url = f"{'https' if roots else 'http'}://{self.place}"
        self.files = {"/": b"hello"} | _packages(self.url)
        if roots:
            (authority := trustme.CA()).cert_pem.write_to_path(roots, append=True)
            authority.issue_cert(host).configure_cert(context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_bind(self):
        """Without looking its own name up."""
        TCPServer.server_bind(self)

    def handle_error(self, request, address):
        """Tests hang up on it."""

    @property
    def methods(self):
        return {method for method, _, _ in self.requests}


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def answer(self):
        site, path, given = self.server, self.path.partition("?")[0], self.headers["authorization"]
        self.rfile.read(int(self.headers["content-length"] or 0))
        site.requests.append((self.command, path, given))
        found = site.files.get(path) if self.command in ("GET", "HEAD") else b"{}"
        status = 401 if site.wants not in (None, given) else 404 if found is None else 200
        body = found if status == 200 else b"{}"
        self.send_response(status)
        self.send_header("content-type", "text/html" if path.endswith("/") else "application/octet-stream")
        self.send_header(*(("content-length", len(body)) if isinstance(body, bytes) else ("connection", "close")))
        self.end_headers()
        for piece in () if self.command == "HEAD" else [body] if isinstance(body, bytes) else body:
            self.wfile.write(piece)

    do_GET = do_HEAD = do_PUT = do_POST = answer

    def log_message(self, *arguments):
        pass


def wheel(payload=b""):
    files = {
        "tiny.py": "WORD = 'installed'",
        "tiny.bin": payload,
        "tiny-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
        "tiny-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "tiny-1.0.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


WHEEL = "/files/tiny-1.0-py3-none-any.whl"


def _packages(url):
    manifest = {"name": "tiny", "version": "1.0.0"}
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        entry = tarfile.TarInfo("package/package.json")
        entry.size = len(content := json.dumps(manifest).encode())
        archive.addfile(entry, io.BytesIO(content))
    dist = {"tarball": f"{url}/npm/tiny/-/tiny-1.0.0.tgz", "shasum": hashlib.sha1(packed.getvalue()).hexdigest()}
    listing = {"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest | {"dist": dist}}}
    return {
        "/simple/tiny/": f'<a href="{url}{WHEEL}">{WHEEL.removeprefix("/files/")}</a>'.encode(),
        WHEEL: wheel(),
        "/npm/tiny": json.dumps(listing).encode(),
        "/npm/tiny/-/tiny-1.0.0.tgz": packed.getvalue(),
    }
