"""The default model: SVMs of different kinds, weighed on held-out rows."""
