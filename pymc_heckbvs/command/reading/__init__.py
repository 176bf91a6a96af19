"""From a file to the table that the formulas ask for."""
