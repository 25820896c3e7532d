"""The actions of `bosal sessions`."""
