"""Sessions as append-only logs, their artifacts, and the notes and prompts that outlast them."""
