"""A rough size for a request, with no tokenizer."""

import msgspec

from bosal.core.entries import Reply, ToolResult
from bosal.core.messages import Text, ToolCall
from bosal.core.request import Request

CHARS_PER_TOKEN = 4


def estimate(request: Request) -> int:
    """Tokens of text. Images and reasoning are left out, as servers differ on what those count for."""
    chars = len(request.system) + len(msgspec.json.encode(request.tools))
    for message in request.messages:
        if isinstance(message, Reply):
            for part in message.parts:
                if isinstance(part, Text):
                    chars += len(part.text)
                elif isinstance(part, ToolCall):
                    chars += len(part.arguments)
        else:
            chars += len(message.text)
            if isinstance(message, ToolResult):
                chars += sum(map(len, message.notes))
    return chars // CHARS_PER_TOKEN
