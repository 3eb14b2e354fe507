"""More rows than memory holds: the bound, the blocks on disk, and a sample to learn steps from."""
