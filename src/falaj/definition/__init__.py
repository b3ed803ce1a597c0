"""The pipeline document: loading, checks, templates and the builder."""
