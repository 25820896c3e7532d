"""A real llama.cpp server with a real, tiny model, for the live tests and for recording fixtures."""
