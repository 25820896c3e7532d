"""Pure projection of a session's log into the next request."""
