"""The app's state and layout, as values. Nothing here does I/O."""
