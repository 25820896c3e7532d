import hashlib
import json
import shlex
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import pytest

from bosal.models.local.server import serve_local
from bosal.testing.script import Raw
from bosal.testing.server import serve

STAND_IN = f'exec {shlex.join([sys.executable, "-S", str(Path(__file__).with_name("stand_in_server.py"))])} "$@"'


class Machine:
    """A computer whose PATH holds only what a test puts there."""

    def __init__(self, project):
        self.project = project
        self.folder = project.home / "local"
        self.bin = project.user / "bin"
        self.bin.mkdir()
        self.environ = project.environ | {"PATH": str(self.bin), "HF_ENDPOINT": "http://hub.invalid"}
        self.stand_in = self.install("llama-server", STAND_IN)
        self.progress = []
        self.questions = []

    def install(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)
        return self.bin / name

    def model(self, behaviour=""):
        return str(self.project.write("my model.gguf", f"GGUF {behaviour}"))

    @asynccontextmanager
    async def serve(self, spec, *, context_window=None, agree=False):
        async def consent(question):
            self.questions.append(question)
            return agree

        hooks = {"progress": lambda *step: self.progress.append(step), "consent": consent}
        async with serve_local(spec, self.folder, context_window=context_window, environ=self.environ, **hooks) as up:
            yield up

    async def started(self, server):
        async with httpx.AsyncClient(headers={"authorization": f"Bearer {server.key}"}, verify=False) as client:
            return (await client.get(server.base_url.replace("/v1", "/props"))).json()["started"]

    async def serve_once(self, spec, **options):
        """The content of the model that was served."""
        async with self.serve(spec, **options) as server:
            return (await self.started(server))["model"]


class Hub:
    """Hugging Face with the one repository, `o/r`. It lists a file per page, and downloads are on another port."""

    def __init__(self):
        self.files = {}
        self.requests = []
        self.token = None
        self.tamper = lambda raw: raw
        self.storage_url = ""

    @property
    def ranges(self):
        return [headers.get("range") for path, headers in self.requests if path.startswith("/stored/")]

    def answer(self, method, path, headers, body):
        self.requests.append((path, headers))
        if path.startswith("/stored/"):
            return self.tamper(self._content(self.files[path.removeprefix("/stored/")], headers.get("range")))
        if "/o/r/" not in path or (self.token and headers.get("authorization") != f"Bearer {self.token}"):
            return Raw([], 401)
        if path.startswith("/o/r/resolve/main/"):
            return Raw([], 302, {"location": f"{self.storage_url}/stored/{path.partition('/main/')[2]}"})
        return self._page(int(path.partition("cursor=")[2] or 0))

    def _page(self, number):
        name, content = list(self.files.items())[number]
        entry = {
            "type": "file",
            "path": name,
            "size": len(content),
            "lfs": {"oid": hashlib.sha256(content).hexdigest()},
        }
        link = f'<http://hub.invalid/elsewhere?recursive=true&cursor={number + 1}>; rel="next"'
        return Raw([json.dumps([entry]).encode()], 200, {"link": link} if number + 1 < len(self.files) else {})

    def _content(self, content, wanted):
        start = int(wanted.removeprefix("bytes=").removesuffix("-")) if wanted else 0
        return Raw([content[start:]], 206 if wanted else 200, {})


@pytest.fixture
def machine(project):
    return Machine(project)


@pytest.fixture
def hub(machine):
    made = Hub()
    with serve(made.answer) as url, serve(made.answer) as storage:
        machine.environ["HF_ENDPOINT"], made.storage_url = url.removesuffix("v1"), storage.removesuffix("/v1")
        yield made
