"""Groups of runs: sweeps, their tables, and comparisons between them."""
