"""Settings, where they come from, and where bosal keeps its files."""
