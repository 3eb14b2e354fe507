"""Explicit kernel maps."""
