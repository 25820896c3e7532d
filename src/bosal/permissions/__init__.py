"""Whether a call runs, asks or is refused, and what the sandbox is told to hold."""
