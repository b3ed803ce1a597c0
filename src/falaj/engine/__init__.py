"""Each user action, once."""
