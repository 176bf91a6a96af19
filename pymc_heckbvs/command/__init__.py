"""The `heckbvs` command."""
