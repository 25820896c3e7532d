"""Giving the same tasks to real models."""
