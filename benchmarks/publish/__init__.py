"""From runs to docs/benchmarks.csv, and from that to the tables and the picture."""
