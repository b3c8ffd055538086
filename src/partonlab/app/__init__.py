"""One run for the command line and the API: presenting, the output folder, the archive and reruns."""
