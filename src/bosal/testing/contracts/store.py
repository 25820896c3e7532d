"""All that a store must do."""

from bosal.testing.contracts.artifacts import ArtifactContract
from bosal.testing.contracts.exchange import ExchangeContract
from bosal.testing.contracts.memory import MemoryContract
from bosal.testing.contracts.sessions import SessionContract


class StoreContract(SessionContract, ArtifactContract, MemoryContract, ExchangeContract):
    """All four at once."""
