"""Handing a task to a model with a window of its own."""
