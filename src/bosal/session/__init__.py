"""The interface that every front end drives, and the only wiring behind it."""
