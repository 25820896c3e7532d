"""Reading the transcripts of Claude Code and Codex, for what their guards decided."""
