"""A server for the Agent Client Protocol."""
