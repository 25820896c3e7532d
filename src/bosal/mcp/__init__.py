"""A client for the Model Context Protocol."""
