"""HTTP: the shared client, server-sent events and the retry schedule."""
