"""The kernels, and blocks of their matrices."""
