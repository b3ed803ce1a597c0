"""What the layers agree on: step types, errors, operations and their results."""
