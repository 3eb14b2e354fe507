"""Work on more rows than memory holds: blocks of them, on disk or on Dask workers."""
