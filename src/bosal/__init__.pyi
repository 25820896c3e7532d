from bosal.core.entries import ToolResult
from bosal.core.errors import BosalError
from bosal.core.events import Answer, Inquiry, Notice, Question, Retry, TextDelta, ToolStart
from bosal.runtime.function_tool import Tool
from bosal.runtime.public import Session, Turn, open_session
from bosal.runtime.tally import Result

__version__: str
__all__ = [
    "Answer", "BosalError", "Inquiry", "Notice", "Question", "Result", "Retry", "Session",
    "TextDelta", "Tool", "ToolResult", "ToolStart", "Turn", "open_session",
]  # fmt: skip
