"""Bringing features to a common range."""
