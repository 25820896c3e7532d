"""Commands: taking a line apart, running it as a job, and confining it."""
