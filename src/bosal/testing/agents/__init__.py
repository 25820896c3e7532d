"""Scenarios in other agents: the installed Claude Code, Codex or OpenCode, against the fake provider."""
