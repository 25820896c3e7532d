"""The only wiring: a workspace's tools and a running session."""
