"""The server's side of each dialect. It shares no code with the client's side, so each checks the other."""
