"""The core's only calls of BLAS and LAPACK. SciPy's long declarations are thus read just once.

They run without the GIL. SciPy's own wrappers hold it, which makes Ctrl-C wait.
"""

cimport cython
from scipy.linalg.cython_blas cimport dgemv, sgemv
from scipy.linalg.cython_lapack cimport (
    dgejsv, dgesv, dpotrf, dstedc, dsytrd, dtrtri, spotrf, strtri,
)

import numpy as np

include "blas_int.pxi"


cdef void times_vector(
    bint single, const void* matrix, bint by_rows, int rows, int columns, Py_ssize_t ld,
    const void* x, void* out,
) noexcept nogil:
    """out += matrix @ x"""
    cdef blas_int m = columns if by_rows else rows, n = rows if by_rows else columns
    cdef blas_int stride = max(ld, m), step = 1
    cdef char how = c"T" if by_rows else c"N"
    cdef double one = 1
    cdef float unit = 1
    if single:
        sgemv(&how, &m, &n, &unit, <float*> matrix, &stride, <float*> x, &step, &unit,
              <float*> out, &step)
    else:
        dgemv(&how, &m, &n, &one, <double*> matrix, &stride, <double*> x, &step, &one,
              <double*> out, &step)


cdef bint factorise(double* lower, int size, Py_ssize_t ld) noexcept nogil:
    """lower = cholesky(lower), or False if it is not positive definite."""
    cdef blas_int n = size, stride = ld, info
    dpotrf("L", &n, lower, &stride, &info)
    return info == 0


cdef bint solve_square(
    double* matrix, int size, double* sides, int count, Py_ssize_t ld, void* pivots
) noexcept nogil:
    """sides = solve(matrix, sides), or False if it is singular. `pivots` has 8 bytes a row."""
    cdef blas_int n = size, n_sides = count, stride = ld, info
    dgesv(&n, &n_sides, matrix, &n, <blas_int*> pivots, sides, &stride, &info)
    return info == 0


def cholesky(double[::1, :] matrix):
    """Puts the factor in the lower triangle. False if the matrix is not positive definite."""
    cdef bint definite
    with nogil:
        definite = factorise(&matrix[0, 0], matrix.shape[0], matrix.shape[0])
    return definite


def inverse_root(cython.floating[::1, :] matrix):
    """As `cholesky`, but the factor's inverse."""
    cdef blas_int n = matrix.shape[0], info
    with nogil:
        if cython.floating is float:
            spotrf("L", &n, &matrix[0, 0], &n, &info)
            if info == 0:
                strtri("L", "N", &n, &matrix[0, 0], &n, &info)
        else:
            dpotrf("L", &n, &matrix[0, 0], &n, &info)
            if info == 0:
                dtrtri("L", "N", &n, &matrix[0, 0], &n, &info)
    return info == 0


def tridiagonal_eigh(double[::1, :] matrix):
    """Reflects a symmetric matrix to tridiagonal form, and decomposes that.

    Returns its eigenvalues, its eigenvectors and the reflectors' factors. The reflectors overwrite
    the matrix below the subdiagonal.
    """
    cdef blas_int n = matrix.shape[0], n_places = 3 + 5 * n, info
    cdef blas_int size = <object> (1 + (64 + matrix.shape[0]) * matrix.shape[0])  # checks the range
    cdef double[::1] values = np.empty(n), beside = np.empty(n), factors = np.zeros(n)
    cdef double[::1] work = np.empty(size)
    cdef double[::1, :] vectors = np.empty((n, n), order="F")
    cdef blas_int[::1] places = np.empty(n_places, f"i{sizeof(blas_int)}")
    with nogil:
        dsytrd("L", &n, &matrix[0, 0], &n, &values[0], &beside[0], &factors[0], &work[0], &size,
               &info)
        dstedc("I", &n, &values[0], &beside[0], &vectors[0, 0], &n, &work[0], &size, &places[0],
               &n_places, &info)
    if info:
        raise np.linalg.LinAlgError("Eigenvalues did not converge")
    return values.base, vectors.base, factors.base


def jacobi_svd(double[::1, :] matrix):
    """U, S and V of a matrix with no more columns than rows, which is overwritten."""
    cdef blas_int m = matrix.shape[0], n = matrix.shape[1], info
    cdef double[::1, :] left = np.empty((m, n), order="F"), right = np.empty((n, n), order="F")
    cdef double[::1] lengths = np.empty(n)
    cdef blas_int[::1] pivots = np.empty(m + 3 * n + 3, f"i{sizeof(blas_int)}")
    cdef blas_int size = <object> max(2 * m + n, 2 * matrix.shape[1] * (n + 3))  # checks the range
    cdef double[::1] work = np.empty(size)
    with nogil:
        dgejsv("F", "U", "V", "R", "N", "P", &m, &n, &matrix[0, 0], &m, &lengths[0], &left[0, 0],
               &m, &right[0, 0], &n, &work[0], &size, &pivots[0], &info)
    if info:
        raise np.linalg.LinAlgError("SVD did not converge")
    return left.base, lengths.base * (work[0] / work[1]), right.base
