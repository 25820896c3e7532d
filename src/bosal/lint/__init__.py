"""The project's formatter and linter, run on a file after it is written."""
