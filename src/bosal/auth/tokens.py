"""What a sign-in leaves behind, at a provider or an MCP server. It is stored, so a new field needs a default."""

import msgspec

EARLY_SECONDS = 180.0


class Tokens(msgspec.Struct, frozen=True, omit_defaults=True):
    """Until the sign-in is done it has no tokens, and only says who asks where."""

    client_id: str
    access_token: str = ""
    refresh_token: str = ""
    expires_at: float = 0.0
    account: str = ""
    early: float = EARLY_SECONDS
    """How long before it expires it is renewed."""
    endpoint: str = ""
    resource: str = ""
    client_secret: str = ""
    secret_method: str = ""

    def is_due(self, now: float, rejected: str | None = None) -> bool:
        return bool(self.refresh_token) and (self.access_token == rejected or now > self.expires_at - self.early)

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def decode(cls, text: str) -> "Tokens | None":
        try:
            match fields := msgspec.json.decode(text):
                case {"client": dict(client), "token_endpoint": endpoint, "renew_at": float(renew_at)}:
                    # An MCP server's, in the first format.
                    fields |= {
                        "client_id": client.get("client_id"),
                        "client_secret": client.get("client_secret") or "",
                        "secret_method": client.get("token_endpoint_auth_method") or "",
                        "endpoint": endpoint,
                        "expires_at": renew_at + EARLY_SECONDS,
                    }
            tokens = msgspec.convert(fields, cls)
        except ValueError:
            return None
        return tokens if tokens.access_token else None

    def __repr__(self) -> str:
        return "Tokens(...)"
