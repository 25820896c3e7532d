"""Whatever takes the keyboard from the prompt for a while. Each is a value: a key gives a new one, or `Done`."""
