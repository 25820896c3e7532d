"""Sessions on disk, as append-only logs."""
