"""csvm-plot's pictures."""
