"""What every part needs: errors, seeds, threads, files and plain text. No statistics."""
