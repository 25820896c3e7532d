"""Putting a confined command's connection to the gate, where rules, hooks and the user judge it like a call."""

from bosal.core.errors import Denied
from bosal.core.events import Emit, Notice
from bosal.dispatch.contract import Arguments, Connects, Invocation, Output, Progress, Tool
from bosal.permissions.gate import Gate


class _Wanted(Arguments, frozen=True):
    host: str
    port: int
    purpose: str
    command: str


class _Network(Tool[_Wanted]):
    """The name under which hooks and front ends meet a connection. No model can call it."""

    name, kind = "Network", "connect"
    arguments = _Wanted

    def access(self, args: _Wanted) -> None:
        return None

    async def run(self, args: _Wanted, progress: Progress) -> Output:
        raise AssertionError("The proxy makes the connection.")


async def admit_connection(gate: Gate, emit: Emit, call_id: str, command: str, access: Connects) -> None:
    """Raises Denied, with what the model is told whatever the command prints."""
    wanted = _Wanted(access.host, access.port, access.purpose, command)
    try:
        await gate.admit(Invocation(call_id, _Network(), wanted, access))
    except Denied as error:
        decision = gate.policy.decide(access)
        what = "to publish to" if access.purpose == "publish" else "a connection to"
        text = f"The sandbox refused {what} {access.place}. {error}"
        if decision.cures and (error.facts.denied_by == "nobody" or decision.verdict == "deny"):
            flag = f"--allow '{decision.cures[0][0]}'"
            emit(Notice(f"The sandbox refused {what} {access.place}. To allow it, pass {flag}."))
            text += f" The user can allow it with {flag}."
        raise Denied(text) from error
