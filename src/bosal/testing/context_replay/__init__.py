"""Context replay: prove, with no model, that what mattered in a session survives its window."""
