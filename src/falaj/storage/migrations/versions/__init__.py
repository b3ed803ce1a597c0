"""One module for each version of the stored format."""
