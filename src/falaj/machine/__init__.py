"""What happens next in a run, as a fold of its journal. No I/O and no clock."""
