"""The web tools."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from bosal.dispatch.contract import Tool
from bosal.dispatch.permission import Gate
from bosal.runtime.setup import Setup


@asynccontextmanager
async def open_web_tools(setup: Setup, gate: Gate) -> AsyncIterator[list[Tool[Any]]]:
    yield []
