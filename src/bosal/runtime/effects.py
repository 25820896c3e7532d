"""The project's formatter and linter, as an effect."""

from bosal.core.events import Emit
from bosal.dispatch.contract import Effect
from bosal.dispatch.policy import Policy
from bosal.runtime.setup import Setup
from bosal.workspace.sandbox import Sandbox
from bosal.workspace.shell import Shell


def checks_for(setup: Setup, policy: Policy, sandbox: Sandbox, shell: Shell, emit: Emit) -> list[Effect]:
    """SEAM: to be replaced."""
    return []
