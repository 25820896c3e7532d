"""Searching and rewriting code by its syntax tree, with ast-grep."""
