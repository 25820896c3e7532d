"""How the end of a turn, or a failure, is put to the editor."""

from bosal.acp.protocol import AUTH_REQUIRED
from bosal.core.entries import Failure, TurnEnd
from bosal.core.errors import BosalError, ProviderError, UsageError
from bosal.models.available import NoKey, NoModel
from bosal.net.jsonrpc import INTERNAL_ERROR, INVALID_PARAMS, RpcError

# A hook that ends a turn has not run out of anything. Every limit that is not here bounds the model's steps.
_OF_LIMIT = {"output": "max_tokens", "window": "max_tokens", "tokens": "max_tokens", "hook": "end_turn"}


def stop_reason(end: TurnEnd, failure: Failure | None) -> str:
    """`failure` is that of the turn's last request. Raises RpcError for a turn that failed."""
    match end.outcome, failure and failure.kind:
        case "done", _:
            return "end_turn"
        case "interrupted", _:
            return "cancelled"
        case "limit", _:
            return _OF_LIMIT.get(end.limit, "max_turn_requests")
        case _, "refusal":
            return "refusal"
        case _, kind:
            raise RpcError(AUTH_REQUIRED if kind == "auth" else INTERNAL_ERROR, end.message)


def as_rpc_error(error: BosalError) -> RpcError:
    if isinstance(error, RpcError):
        return error
    if isinstance(error, NoModel | NoKey) or (isinstance(error, ProviderError) and error.kind == "auth"):
        return RpcError(AUTH_REQUIRED, str(error))
    return RpcError(INVALID_PARAMS if isinstance(error, UsageError) else INTERNAL_ERROR, str(error))
