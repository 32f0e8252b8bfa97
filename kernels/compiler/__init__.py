"""Compiles kernels for the CPU with Numba, and caches them."""
