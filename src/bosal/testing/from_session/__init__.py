"""Turning a session into a scenario, which also serves as a bug report."""
