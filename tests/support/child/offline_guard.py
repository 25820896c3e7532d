"""What an offline test may not reach. It needs only the standard library, so child processes load it too."""

import ipaddress

# A developer's own model servers listen on these.
LOCAL_MODEL_PORTS = {1234, 8000, 8080, 11434}


def is_loopback(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        return host in (None, "localhost") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def network_offence(event, args):
    """Describe an audit event that reaches past loopback, or return None."""
    if event in ("socket.getaddrinfo", "socket.gethostbyname") and not is_loopback(args[0]):
        return f"looked up {args[0]!r}"
    if event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host, port = args[1][:2]
        if not is_loopback(host) or port in LOCAL_MODEL_PORTS:
            return f"connected to {host}:{port}"
    return None
