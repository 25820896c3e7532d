"""Keys and sign-ins: where they are kept, how they are found, and how they are renewed."""
