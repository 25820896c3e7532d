"""Checkpoints of the workspace, and going back to them."""
