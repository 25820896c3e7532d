"""Talking to models: pure wire dialects under one transport."""
