"""Running a GGUF model on this machine: fetching it, finding llama.cpp, and serving it."""
