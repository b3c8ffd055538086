"""From a runcard to a graph of tasks, and from that to results. It knows nothing of PDFs."""
