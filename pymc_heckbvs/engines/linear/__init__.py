"""Variable selection in one linear equation."""
