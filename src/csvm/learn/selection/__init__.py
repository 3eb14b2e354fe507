"""Judging fits on held-out rows. Nothing here knows a mode: each part takes a fit function."""
