"""Files whose names say that they hold secrets."""

import re

_SECRET = r"\.env([.-].+)?|.+\.(env|pem|key|p12|pfx|jks|keystore|ppk)|id_(rsa|dsa|ecdsa|ed25519)(_\w+)?"
_PUBLIC = (
    r"(^|[._-])(example|sample|template|tmpl|dist|defaults?|schema|pub|public|pubkey|(ca)?cert|(full)?chain)([._-]|$)"
)


def looks_secret(name: str) -> bool:
    return bool(re.fullmatch(_SECRET, name.lower())) and not re.search(_PUBLIC, name.lower())
