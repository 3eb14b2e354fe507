"""Sequential minimal optimisation on blocks of a kernel matrix."""
