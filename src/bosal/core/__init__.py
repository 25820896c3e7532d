"""Values that every layer shares: messages, log entries, events and errors. No I/O."""
