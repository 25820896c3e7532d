"""Check the parsers against a folder of recorded streams and errors that is kept outside the repository.

    python scripts/check_streams.py FOLDER

FOLDER/DIALECT/NAME.sse is a stream, and NAME.expected.json beside it holds its text, reasoning, tool_calls,
finish, usage and error. FOLDER/errors/NAME.json holds an HTTP error's status and body.
"""

import argparse
import json
import re
import sys
from pathlib import Path
from typing import get_args

from bosal.config.providers import DialectName
from bosal.core.errors import ProviderError
from bosal.core.messages import Reasoning, Text, ToolCall
from bosal.core.text import clean, json_object
from bosal.net.sse import EventSplitter
from bosal.providers.dialects import dialect
from bosal.providers.dialects.errors import http_error

CHUNK_SIZES = (1 << 30, 61, 7, 1)
# The recordings give no kind, so the one to expect follows from the status, unless the code says more.
KINDS = {400: "request", 404: "request", 401: "auth", 429: "rate", "tool_use_failed": "transient"}


def parsed(name, body, size):
    parser, splitter, error = dialect(name).parser(), EventSplitter(), None
    try:
        for at in range(0, len(body), size):
            for data in splitter.feed(body[at : at + size]):
                parser.feed(data)
        for data in splitter.close():
            parser.feed(data)
    except ProviderError as failure:
        error = {"code": failure.code, "message": str(failure)}
    parts, usage = parser.parts(), parser.usage
    calls = [{"name": each.name, "arguments": json_object(each.arguments)} for each in parts if type(each) is ToolCall]
    return {
        "text": clean("".join(part.text for part in parts if isinstance(part, Text))),
        "reasoning": clean("".join(part.text for part in parts if isinstance(part, Reasoning))),
        "tool_calls": calls,
        "finish": "error" if error else "cut off" if not parser.complete else "tool_calls" if calls else "stop",
        "usage": usage
        and {
            "input": usage.input_tokens,
            "output": usage.output_tokens,
            "cached": usage.cached_tokens,
            "reasoning": usage.reasoning_tokens,
        },
        "error": error,
    }


def expected(stream):
    values = json.loads(stream.with_suffix(".expected.json").read_bytes())
    # The expected text keeps an opening <think> block, which bosal shows as reasoning.
    if tagged := re.fullmatch(r"(?s)\s*<think>(.*?)</think>\n*(.*)", values["text"]):
        values["reasoning"], values["text"] = tagged.groups()
    if values["error"]:
        values["error"]["code"] = str(values["error"]["code"])
    return values


def stream_problems(stream):
    wanted, body = expected(stream), stream.read_bytes()
    for size in CHUNK_SIZES:
        got = parsed(stream.parent.name, body, size)
        if wrong := [name for name in got if got[name] != wanted[name]]:
            return [f"{name} in chunks of {size}: {got[name]!r:.200} is not {wanted[name]!r:.200}" for name in wrong]
    return []


def error_problems(path):
    recorded = json.loads(path.read_bytes())
    sent = recorded["body"]["error"]
    error = http_error(recorded["status"], json.dumps(recorded["body"]).encode())
    kind = KINDS.get(sent.get("code")) or KINDS.get(recorded["status"])
    problems = [] if error.kind == kind else [f"kind {error.kind} is not {kind}"]
    texts = (sent["message"], sent.get("metadata", {}).get("raw", ""))
    return problems + [f"the message lacks {text!r}" for text in texts if text not in str(error)]


def main():
    arguments = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    arguments.add_argument("folder", type=Path)
    folder = arguments.parse_args().folder
    streams = sorted(path for name in get_args(DialectName) for path in folder.glob(f"{name}/*.sse"))
    errors = sorted(folder.glob("errors/*.json"))
    if not streams:
        arguments.error(f"{folder} has no DIALECT/NAME.sse files")
    problems = {path: stream_problems(path) for path in streams} | {path: error_problems(path) for path in errors}
    for path, found in problems.items():
        for problem in found:
            print(f"{path.relative_to(folder)}: {problem}")
    right_streams, right_errors = (sum(not problems[path] for path in paths) for paths in (streams, errors))
    print(f"{right_streams} of {len(streams)} streams and {right_errors} of {len(errors)} errors are as expected.")
    return int(any(problems.values()))


if __name__ == "__main__":
    sys.exit(main())
