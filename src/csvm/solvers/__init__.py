"""Optimisers. They see numbers and costs, never labels, options or files."""
