"""Checks on a search and its models: bridge sampling, audits, LOO and sensitivity."""
