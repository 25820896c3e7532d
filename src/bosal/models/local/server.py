"""From `local/SPEC` to a llama.cpp server that answers, and its end."""

import os
import secrets
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
import httpx
import msgspec
from msgspec import Struct, field

from bosal.core.errors import BosalError, UsageError
from bosal.models.local.children import Child, open_child
from bosal.models.local.download import POLL_SECONDS, Progress
from bosal.models.local.hub import Repository, parse
from bosal.models.local.install import PROGRAM, Consent, find_server
from bosal.net.http import new_client

# Left to itself the server reserves memory for the model's whole window, which can take tens of gigabytes.
DEFAULT_CONTEXT_WINDOW = 32_768
LOAD_SECONDS = 900.0
_HOST = "127.0.0.1"


class LocalServer(Struct, frozen=True):
    base_url: str
    key: str
    context_window: int
    """What the server says that it has, which is less than was asked for if the model's own is."""
    supports_tools: bool
    """If not, the server drops a request's tools without a word."""

    def __repr__(self) -> str:
        return f"LocalServer({self.base_url})"


class _Generation(Struct):
    n_ctx: int


class _Template(Struct):
    supports_tools: bool = True  # Older servers do not say.


class _Properties(Struct):
    default_generation_settings: _Generation
    chat_template_caps: _Template = field(default_factory=_Template)


@asynccontextmanager
async def serve_local(
    spec: str,
    folder: Path,
    *,
    context_window: int | None,
    progress: Progress,
    consent: Consent,
    environ: Mapping[str, str],
) -> AsyncIterator[LocalServer]:
    """`folder` keeps what is fetched. The server gets `environ`, so its own LLAMA_ARG_ variables apply."""
    try:
        program, model = await _gather(spec, folder.absolute(), progress, consent, environ)
    except OSError as error:
        where = error.filename or folder
        raise BosalError(f"Cannot use {where}: {error.strerror}. Check its permissions and free space.") from error
    # Any web page can call a loopback server that has no key. Other users can read argv, but not the environment.
    key, port = secrets.token_urlsafe(32), _free_port()
    argv = [str(program), "--model", str(model), "--alias", model.stem, "--host", _HOST, "--port", str(port)]
    argv += ["--jinja", "--parallel", "1"]
    if context_window or "LLAMA_ARG_CTX_SIZE" not in environ:
        argv += ["--ctx-size", str(context_window or DEFAULT_CONTEXT_WINDOW)]
    progress(f"Loading {model.name}", 0, None)
    async with open_child(argv, {**environ, "LLAMA_API_KEY": key}) as child:
        found = await _once_ready(child, f"http://{_HOST}:{port}", key, model)
        window, tools = found.default_generation_settings.n_ctx, found.chat_template_caps.supports_tools
        yield LocalServer(f"http://{_HOST}:{port}/v1", key, window, tools)


async def _gather(
    spec: str, folder: Path, progress: Progress, consent: Consent, environ: Mapping[str, str]
) -> tuple[Path, Path]:
    """The program and the model. A wrong name fails before the question, which comes before the long wait."""
    path = Path(os.path.expanduser(spec)).absolute()
    if os.path.isfile(path):
        _require_gguf(path)
        return await find_server(folder / "llama.cpp", progress, consent, environ), path
    wanted = parse(spec)
    repository = Repository(wanted.repo, folder / "models", environ)
    files = await repository.select(wanted)
    program = await find_server(folder / "llama.cpp", progress, consent, environ)
    return program, (await repository.fetch(files, progress))[0]


def _require_gguf(path: Path) -> None:
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise UsageError(f"{path} is not a GGUF model. Download it again, or name another file.")


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((_HOST, 0))
        return int(probe.getsockname()[1])


async def _once_ready(child: Child, root: str, key: str, model: Path) -> _Properties:
    cure = "Check the file, or try a smaller model or window, or a newer llama.cpp."
    with anyio.move_on_after(LOAD_SECONDS):
        async with new_client() as client:
            while child.process.returncode is None:
                with suppress(httpx.TransportError):
                    response = await client.get(f"{root}/props", headers={"authorization": f"Bearer {key}"})
                    if response.status_code != httpx.codes.SERVICE_UNAVAILABLE:  # Its answer while it loads.
                        return _properties(response)
                await anyio.sleep(POLL_SECONDS)
        raise BosalError(f"{PROGRAM} could not start with {model.name}: {child.why_it_ended()}. {cure}")
    raise BosalError(f"{PROGRAM} did not load {model.name} in {LOAD_SECONDS / 60:.0f} minutes. {cure}")


def _properties(response: httpx.Response) -> _Properties:
    try:
        return msgspec.json.decode(response.content, type=_Properties)
    except msgspec.DecodeError as error:
        raise BosalError(
            f"{PROGRAM} did not describe itself at /props (HTTP {response.status_code}). "
            "Update llama.cpp, and check any LLAMA_ARG_ variables."
        ) from error
