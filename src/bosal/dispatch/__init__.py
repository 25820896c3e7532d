"""The tool contract, and the one path that every call takes."""
