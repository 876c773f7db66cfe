"""The thread pool and the Numba kernels."""
