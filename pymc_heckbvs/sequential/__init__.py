"""Variable selection as the rows arrive."""
