"""The fake provider, which speaks the real wire formats."""
