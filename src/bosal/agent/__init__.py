"""The loop, and what the model is told."""
