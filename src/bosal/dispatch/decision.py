"""What the policy can say about a call."""

from typing import Literal

from msgspec import Struct

from bosal.dispatch.rules import Rule


class Decision(Struct, frozen=True):
    verdict: Literal["allow", "ask", "deny"]
    reason: str = ""
    routine: bool = True
    """Whether the user may settle it for the rest of the session."""


ALLOW = Decision("allow")
NOT_IN_PLAN = Decision(
    "deny",
    "Plan mode changes nothing, and runs only plain read-only commands. "
    "Finish looking, then present your plan; the user can switch the mode.",
)


def by_rule(rule: Rule) -> Decision:
    return Decision("deny", f"The user's deny rule {rule.text} forbids this. Do not work around it.")
