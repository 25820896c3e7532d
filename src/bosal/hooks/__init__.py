"""Users' hook scripts, in Claude Code's protocol."""
