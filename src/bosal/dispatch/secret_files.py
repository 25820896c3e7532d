"""Files whose names say that they hold secrets."""

import re

_SECRET = re.compile(r"\.env([.-].+)?|.+\.(env|pem|key|p12|pfx|jks|keystore|ppk)|id_(rsa|dsa|ecdsa|ed25519)(_\w+)?")
_PUBLIC = re.compile(
    r"(^|[._-])(example|sample|template|tmpl|dist|defaults?|schema|pub|public|pubkey|(ca)?cert|(full)?chain)([._-]|$)"
)


def looks_secret(name: str) -> bool:
    return bool(_SECRET.fullmatch(name.lower())) and not _PUBLIC.search(name.lower())
