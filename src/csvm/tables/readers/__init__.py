"""One reader for each kind of source. Each gives sheets of cells."""
