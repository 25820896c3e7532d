"""The permission stage: apply the policy, and ask the user where it says to."""

from collections.abc import Awaitable, Callable

import anyio

from bosal.core.errors import Denied
from bosal.core.events import Answer, Approver, Question
from bosal.core.text import clean
from bosal.dispatch.contract import Access, Invocation, Ruling, Runs, Writes
from bosal.dispatch.decision import Decision
from bosal.dispatch.policy import Policy
from bosal.workspace.paths import real


class Gate:
    """With no approver, as in a headless run, whatever would ask is refused."""

    def __init__(self, policy: Policy, approver: Approver | None = None) -> None:
        self.policy = policy
        self.approver = approver
        self.referee: Callable[[Invocation], Awaitable[Answer | None]] | None = None
        """Gets the first say where the user would be asked, also in a headless run."""
        self._granted: set[Runs | type[Writes]] = set()
        self._one_at_a_time = anyio.Lock()

    async def admit(self, invocation: Invocation, ruling: Ruling | None = None) -> str:
        """Returns how the call got through. Raises Denied."""
        if self._open_point(invocation.access) is None:
            return "allowed"
        async with self._one_at_a_time:
            approved = None
            # An answer can take minutes, in which the mode, a link or the file may change. So the call is
            # judged again, and an approval counts only for the very question that was asked.
            while decision := self._open_point(invocation.access):
                if self.approver is None:
                    raise Denied(
                        f"Denied. {decision.reason} Nobody can approve it in this run, so do not retry it. "
                        "Do what you can without it, and say what was left undone."
                    )
                question = await self._question(invocation, decision)
                if question == approved:
                    break
                answer = await self.approver(question)
                if not answer.allow:
                    said = f"They said: {answer.reason}" if answer.reason else "Do not retry it; ask what they prefer."
                    raise Denied(f"The user declined this call. {said}")
                if answer.always and decision.routine:
                    self._granted.add(_grant(invocation.access))
                approved = question
        return "approved"

    def _open_point(self, access: Access) -> Decision | None:
        """What the user must be asked, if anything. Raises Denied."""
        decision = self.policy.decide(access)
        if decision.verdict == "deny":
            raise Denied(f"Denied. {decision.reason}")
        settled = decision.verdict == "allow" or (decision.routine and _grant(access) in self._granted)
        return None if settled else decision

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
        always = always if decision.routine else ""
        return Question(invocation.tool.name, clean(subject), clean(reason), clean(diff), always)


def _grant(access: Access) -> Runs | type[Writes]:
    """What "always" covers: one command in one folder, or every routine edit."""
    return access if isinstance(access, Runs) else Writes
