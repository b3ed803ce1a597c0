"""Claims runs, renders and executes their steps, and commits the results."""
