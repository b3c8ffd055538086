"""From a runcard to a graph of tasks, its execution and its archive."""
