"""Skills, commands and agents, as people keep them in Markdown files."""
