"""The app with 10,000 messages, on a pseudo-terminal, and `@` completion among 100,000 files.

    .venv/bin/python benchmarks/long_session.py

Each time runs from the input to the bytes that show its effect. Linux only, for the memory figure.
"""

import fcntl
import os
import select
import signal
import struct
import subprocess
import sys
import tempfile
import termios
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from bosal.core.entries import Reply, TurnEnd, UserMessage
from bosal.core.messages import Text
from bosal.store.journal import Journal
from bosal.store.sqlite import SqliteStore
from bosal.view.fuzzy import Index, with_folders

MESSAGES, FILES, RUNS = 10_000, 100_000, 5
ANSWER = """\
## Step {n}

The **parser** reads each line once and hands the *tokens* on, so memory stays flat however long the input is.

- empty lines are skipped
- errors carry the line number

```python
def handle(lines: list[str]) -> int:
    return sum(1 for line in lines if line.strip())
```

end-of-{n}"""
LAST = f"end-of-{MESSAGES // 2 - 1}".encode()


def fill(home: Path, project: Path) -> None:
    with closing(SqliteStore(home / "sessions.db")) as store:
        journal = Journal(store, str(project))
        for n in range(MESSAGES // 2):
            journal.emit(UserMessage(f"Do step {n}"))
            journal.emit(Reply("custom/none", (Text(ANSWER.format(n=n)),)))
            journal.emit(TurnEnd("done"))


def drawn(terminal: int, text: bytes, since: float) -> float:
    seen = b""
    while text not in seen:
        if not select.select([terminal], [], [], 30)[0]:
            sys.exit(f"The app never drew {text!r}.")
        seen += os.read(terminal, 1 << 16)
    return (time.perf_counter() - since) * 1000


def settle(terminal: int, quiet: float) -> None:
    while select.select([terminal], [], [], quiet)[0]:
        os.read(terminal, 1 << 16)


def resize(terminal: int, columns: int) -> None:
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 50, columns, 0, 0))


def one_run(home: Path, project: Path) -> dict[str, float]:
    terminal, child = os.openpty()
    resize(terminal, 160)
    environ = {"BOSAL_HOME": str(home), "HOME": str(home), "TERM": "xterm-256color", "BOSAL_CONTEXT_WINDOW": "200000"}
    environ["BOSAL_BASE_URL"] = "http://unused.invalid/v1"  # No prompt is sent.
    started = time.perf_counter()
    argv = [sys.executable, "-m", "bosal", "--continue"]
    with subprocess.Popen(argv, stdin=child, stdout=child, stderr=child, cwd=project, env=environ) as app:
        try:
            figures = {"resume, ms": drawn(terminal, LAST, started)}
            settle(terminal, 1)
            keys, resizes = [], []
            for typed in range(1, 31):
                started = time.perf_counter()
                os.write(terminal, b"z")
                keys.append(drawn(terminal, b"z" * typed, started))
                settle(terminal, 0.08)
            for columns in (60, 140, 80, 160):
                started = time.perf_counter()
                resize(terminal, columns)
                app.send_signal(signal.SIGWINCH)
                resizes.append(drawn(terminal, b"m" + "─".encode() * columns + b"\x1b", started))
                settle(terminal, 0.3)
            peak = Path(f"/proc/{app.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        finally:
            app.kill()
    os.close(terminal)
    os.close(child)
    return figures | {"key, ms": median(keys), "resize, ms": median(resizes), "peak memory, MiB": int(peak) / 1024}


def slowest_completion() -> float:
    words = ["service", "client", "model", "handler", "tests", "widget", "storage", "billing", "render", "parser"]
    paths = [
        f"packages/{words[n % 10]}_{n // 1000}/src/{words[n // 10 % 10]}/{words[n // 100 % 10]}_{n}.py"
        for n in range(FILES)
    ]
    index = Index(with_folders(paths))

    def took(query: str) -> float:
        started = time.perf_counter()
        index.search(query, 30)
        return (time.perf_counter() - started) * 1000

    queries = ("s", "render", "parser_99999", "blgwdgprs", "srcsrcsrc", "no-such-file")
    return max(median(took(query) for _ in range(RUNS)) for query in queries)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        home, project = Path(scratch).resolve() / "home", Path(scratch).resolve() / "project"
        project.mkdir()
        fill(home, project)
        runs = [one_run(home, project) for _ in range(RUNS)]
    for name in runs[0]:
        print(f"{name:<28}{median(run[name] for run in runs):8.1f}")
    print(f"{'slowest @ query, ms':<28}{slowest_completion():8.1f}")


if __name__ == "__main__":
    main()
