"""One run for the command line and the API: its results, its notices, the output folder, and help."""
