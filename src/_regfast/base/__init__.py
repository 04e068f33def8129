"""Memory, threads, BLAS and the vector kernels."""
