"""Where a step's code runs: modules, threads and processes."""
