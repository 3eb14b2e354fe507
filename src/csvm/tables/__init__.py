"""Tables with named columns: reading them, encoding them as raw rows, and writing CSV."""
