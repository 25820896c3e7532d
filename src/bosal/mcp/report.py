"""What the user is shown of a server. `bosal mcp check --json` prints it, so a field is never renamed."""

from msgspec import Struct

from bosal.core.text import count


class Report(Struct, frozen=True):
    name: str
    status: str
    source: str
    type: str = ""
    target: str = ""
    error: str = ""
    tools: tuple[str, ...] = ()
    tokens: int = 0
    """What its instructions and all of its tools would take."""
    request_tokens: int = 0
    """What they do take of each request."""
    on_demand: int = 0
    hidden: int = 0
    """How many more tools its filters leave out."""
    prompts: int = 0
    resources: bool = False
    warnings: tuple[str, ...] = ()
    log: str = ""

    @property
    def offering(self) -> str:
        """What it has and what that costs, in words."""
        saved = max(0, self.tokens - self.request_tokens)
        parts = [
            count(len(self.tools), "tool"),
            self.request_tokens and f"about {self.request_tokens:,} tokens in each request",
            self.on_demand and f"{self.on_demand:,} on demand, which saves {saved:,} tokens",
            self.hidden and f"{self.hidden:,} more hidden by include or exclude",
            self.prompts and count(self.prompts, "prompt"),
            self.resources and "resources",
        ]
        return ", ".join(str(part) for part in parts if part)
