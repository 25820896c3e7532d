"""The performance baseline. docs/dev/performance.md has its method."""
