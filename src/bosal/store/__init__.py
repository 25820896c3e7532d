"""Sessions as append-only logs, their artifacts, and the notes that outlast them."""
