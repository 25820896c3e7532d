"""What a sign-in leaves behind. It is stored, so a new field needs a default."""

import msgspec

EARLY_SECONDS = 180


class Tokens(msgspec.Struct, frozen=True):
    client_id: str
    access_token: str
    refresh_token: str
    expires_at: float
    account: str = ""

    def is_due(self, now: float, rejected: str | None = None) -> bool:
        return self.access_token == rejected or now > self.expires_at - EARLY_SECONDS

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def decode(cls, text: str) -> "Tokens | None":
        try:
            return msgspec.json.decode(text, type=cls)
        except ValueError:
            return None

    def __repr__(self) -> str:
        return "Tokens(...)"
