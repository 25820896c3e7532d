"""Ten times the usual size, under a cap on memory and time."""
