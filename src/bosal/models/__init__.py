"""Choosing a model, and starting one on this machine."""
