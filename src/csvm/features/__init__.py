"""Steps from rows to other rows: each is fitted once, then applied to any block."""
