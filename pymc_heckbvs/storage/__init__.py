"""Save a result as one netCDF file, and load it without running any code from the file."""
