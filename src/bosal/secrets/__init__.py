"""Which values and files are secret, and masking them."""
