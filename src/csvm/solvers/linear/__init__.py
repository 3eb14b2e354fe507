"""Solvers for linear models, in the dual and in the primal."""
