"""The user's files and processes: confinement, text encodings, searching and commands."""
