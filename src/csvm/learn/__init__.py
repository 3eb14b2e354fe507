"""From options and training rows to a fitted model."""
