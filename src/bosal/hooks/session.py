"""The events of a conversation: SessionStart, UserPromptSubmit, Stop, PreCompact, PostCompact and SessionEnd."""

import anyio

from bosal.core.entries import Compaction, Trigger
from bosal.core.errors import Denied
from bosal.dispatch.contract import Effect, Halt, Hook
from bosal.hooks.runner import Runner


def _their_name(trigger: Trigger) -> str:
    return "manual" if trigger == "manual" else "auto"


class SessionHooks:
    def __init__(self, runner: Runner, before: tuple[Hook, ...], after: tuple[Effect, ...]) -> None:
        self.before = before
        self.after = after
        self._runner = runner
        self._starting = anyio.CancelScope()
        self._started: anyio.Event | None = None
        self._halt = ""
        self._refusal = ""
        """The latest of a compaction that the user did not ask for."""

    def start(self, source: str) -> None:
        """Returns at once. Only the first prompt waits for these hooks."""
        handlers = self._runner.matching("SessionStart", source)

        async def run(started: anyio.Event) -> None:
            with self._starting:
                verdict = await self._runner.fire(handlers, {"source": source})
                self._runner.notes += verdict.context
                self._halt = verdict.halt
            started.set()

        if handlers:
            self._started = anyio.Event()
            self._runner.group.start_soon(run, self._started)

    async def screen(self, prompt: str) -> tuple[str, ...]:
        await self._await_start()
        verdict = await self._runner.fire(self._runner.matching("UserPromptSubmit"), {"prompt": prompt})
        if verdict.halt:
            raise Halt(verdict.halt)
        if verdict.decision == "deny":
            raise Denied(f"A hook blocked the prompt: {verdict.reason}")
        return verdict.context

    async def objection(self, answer: str, *, again: bool, agent: str = "") -> str:
        fields = {"stop_hook_active": again, "last_assistant_message": answer}
        if agent:
            verdict = await self._runner.fire(
                self._runner.matching("SubagentStop", agent), fields | {"agent_type": agent}
            )
        else:
            verdict = await self._runner.fire(self._runner.matching("Stop"), fields)
        if verdict.halt:
            self._runner.tell(verdict.halt)
        return verdict.reason if verdict.decision == "deny" and not verdict.halt else ""

    async def before_compaction(self, trigger: Trigger, focus: str) -> None:
        fields = {"trigger": _their_name(trigger), "custom_instructions": focus}
        verdict = await self._runner.fire(self._runner.matching("PreCompact", fields["trigger"]), fields)
        if verdict.decision != "deny" and not verdict.halt:
            self._refusal = ""
            return
        refusal = f"A hook blocked the compaction: {verdict.reason or verdict.halt}"
        if trigger != "manual" and refusal != self._refusal:  # It is tried again at every step, and told once.
            self._refusal = refusal
            self._runner.tell(refusal)
        raise Denied(refusal)

    async def after_compaction(self, made: Compaction) -> None:
        fields = {"trigger": _their_name(made.trigger), "compact_summary": made.summary}
        ended = await self._runner.fire(self._runner.matching("PostCompact", fields["trigger"]), fields)
        started = await self._runner.fire(self._runner.matching("SessionStart", "compact"), {"source": "compact"})
        self._runner.notes += started.context
        if ended.halt or started.halt:
            self._runner.tell("A hook's `continue: false` has no effect after a compaction.")

    def take_notes(self) -> list[str]:
        notes, self._runner.notes = self._runner.notes, []
        return notes

    async def end(self) -> None:
        """Runs even while the session is being cancelled. Each handler's timeout bounds it."""
        self._starting.cancel()
        with anyio.CancelScope(shield=True):
            await self._runner.fire(self._runner.matching("SessionEnd", "other"), {"reason": "other"})

    async def _await_start(self) -> None:
        if self._started:
            try:
                await self._started.wait()
            finally:
                self._starting.cancel()  # Or after an interrupt, a hook that hangs would hold up the next prompt too.
        if halt := self._halt:
            self._halt = ""
            raise Halt(halt)
