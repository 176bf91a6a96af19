"""What a non-local prior's factors do to a normal approximation."""
