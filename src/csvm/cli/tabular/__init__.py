"""What the commands do for tables."""
