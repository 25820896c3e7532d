"""Each contract, against every back end."""

from bosal.testing.contracts.artifacts import ArtifactContract
from bosal.testing.contracts.exchange import ExchangeContract
from bosal.testing.contracts.memory import MemoryContract
from bosal.testing.contracts.sessions import SessionContract


class TestSessions(SessionContract):
    pass


class TestArtifacts(ArtifactContract):
    pass


class TestMemory(MemoryContract):
    pass


class TestExchange(ExchangeContract):
    pass
