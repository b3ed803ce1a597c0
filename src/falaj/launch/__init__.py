"""The only place that makes a run."""
