"""Settings and rules: where they come from, which of them are trusted, and where bosal keeps its files."""
