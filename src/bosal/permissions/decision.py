"""What the policy can say about a call."""

from msgspec import Struct

from bosal.config.layers import Verdict
from bosal.config.rules import Rule


class Decision(Struct, frozen=True):
    verdict: Verdict
    reason: str = ""
    rules: tuple[Rule, ...] = ()
    """Those that decided it."""
    routine: bool = True
    """The question comes from the mode alone, so a hook's "allow" may spare it."""
    cures: tuple[tuple[str, ...], ...] = ()
    """Sets of allow rules that might settle the question for good, the best first."""


ALLOW = Decision("allow")
NOT_IN_PLAN = Decision(
    "deny",
    "Plan mode changes nothing, and runs only plain read-only commands. "
    "Finish looking, then present your plan; the user can switch the mode.",
)


def by_rule(rule: Rule) -> Decision:
    if rule.verdict == "deny":
        return Decision("deny", f"The deny rule {rule.text} from {rule.source} forbids this.", (rule,))
    return Decision("ask", f"The rule {rule.text} from {rule.source} says to ask.", (rule,), routine=False)
