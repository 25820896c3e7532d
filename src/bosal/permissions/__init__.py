"""Whether a call runs, asks or is refused."""
