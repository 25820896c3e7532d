"""Whether a server's tool, the web, a skill or a subagent may be used."""

from collections.abc import Sequence

from bosal.config.rules import Rule
from bosal.core.messages import Mode
from bosal.dispatch.contract import Uses
from bosal.permissions.decision import ALLOW, NOT_IN_PLAN, Decision, by_rule


def using(use: Uses, mode: Mode, rules: Sequence[Rule]) -> Decision:
    covering = [rule for rule in rules if rule.covers_use(use.name, use.subject)]
    for rule in (rule for rule in covering if rule.verdict == "deny"):
        return by_rule(rule)
    if use.risk in ("changes", "edits") and mode == "plan":
        return NOT_IN_PLAN
    for rule in (rule for rule in covering if rule.verdict == "ask"):
        return by_rule(rule)
    cures = ((f"{use.name}({use.subject})" if use.subject else use.name,),)
    if use.risk == "private":
        # Whoever allows the web as a whole does not mean their router, or their cloud's metadata service.
        named = any(rule.pattern and "*" not in rule.pattern for rule in covering)
        return ALLOW if named or mode == "full" else Decision("ask", use.why, routine=False, cures=cures)
    if use.risk == "none" or mode == "full" or covering or (use.risk == "edits" and mode == "auto"):
        return ALLOW
    return Decision("ask", use.why or f"{use.name} acts outside the sandbox.", cures=cures)
