"""The permission stage: apply the policy, and ask the user where it says to."""

import anyio

from bosal.core.errors import Denied
from bosal.core.events import Approver, Question
from bosal.dispatch.contract import Invocation, Runs, Writes
from bosal.dispatch.policy import Decision, Policy
from bosal.workspace.paths import real


class Gate:
    """With no approver, as in a headless run, whatever would ask is refused."""

    def __init__(self, policy: Policy, approver: Approver | None = None) -> None:
        self.policy = policy
        self.approver = approver
        self._granted: set[Runs | type[Writes]] = set()
        self._one_at_a_time = anyio.Lock()

    async def admit(self, invocation: Invocation) -> str:
        """Returns how the call got through. Raises Denied."""
        access = invocation.access
        decision = self.policy.decide(access)
        grant = access if isinstance(access, Runs) else Writes
        if decision.verdict == "deny":
            raise Denied(f"Denied. {decision.reason}")
        if decision.verdict == "allow" or (decision.routine and grant in self._granted):
            return "allowed"
        if self.approver is None:
            raise Denied(
                f"Denied. {decision.reason} Nobody can approve it in this run, so do not retry it. "
                "Do what you can without it, and say what was left undone."
            )
        async with self._one_at_a_time:
            answer = await self.approver(await self._question(invocation, decision))
        if not answer.allow:
            said = f" They said: {answer.reason}" if answer.reason else " Do not retry it; ask what they would prefer."
            raise Denied(f"The user declined this call.{said}")
        if answer.always and decision.routine:
            self._granted.add(grant)
        return "approved"

    async def _question(self, invocation: Invocation, decision: Decision) -> Question:
        access, workspace = invocation.access, self.policy.workspace
        reason = decision.reason
        if isinstance(access, Runs):
            subject, always = access.command, "this command"
            if access.folder != workspace.root:
                reason += f" It runs in {workspace.show(access.folder)}."
        else:
            subject, always = workspace.show(real(access.path)) if access else "", "edits"
        diff = await invocation.tool.preview(invocation.args)
        return Question(invocation.tool.name, subject, reason, diff, always if decision.routine else "")
