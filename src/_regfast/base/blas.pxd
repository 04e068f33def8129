# The solver's only import of BLAS and LAPACK. Matrices are stored by columns.
# Lengths are 32-bit in SciPy's wheels, so none may be a product of two dimensions.

from scipy.linalg.cython_blas cimport dsyrk
from scipy.linalg.cython_lapack cimport dpotrf

include "blas_int.pxi"


cdef inline void add_gram(
    double* block, blas_int rows, blas_int columns, blas_int ld, double* out
) noexcept nogil:
    """out += block.T @ block, in the lower triangle."""
    cdef double one = 1
    dsyrk("L", "T", &columns, &rows, &one, block, &ld, &one, out, &columns)


cdef inline bint cholesky(double* lower, blas_int size, blas_int ld) noexcept nogil:
    """lower = cholesky(lower), or False if it is not positive definite."""
    cdef blas_int info
    dpotrf("L", &size, lower, &ld, &info)
    return info == 0
