"""Pure presentation: events become blocks, and blocks become styled rows."""
