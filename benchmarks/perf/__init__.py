"""The performance baseline. docs/benchmarks.md has its method."""
