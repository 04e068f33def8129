"""Exact 16-bit products for a block of [X, Y] in which X has small whole numbers, of any dtype."""

from libc.string cimport memset

import numpy as np

from _regfast.base.kernels cimport kernel
from _regfast.base.memory cimport padded, spacing
from _regfast.base.table cimport Indices, Lines

cdef enum:
    FEWEST_COLUMNS = 100  # below this, reading X takes longer than its products


cdef bint seems_whole(DenseMatrix X) except -1:
    """By its first row. The baseline build has no integer multiply-adds."""
    if X.p < FEWEST_COLUMNS or kernel.n_lanes <= 4:
        return False
    return X.has_bytes or np.array_equal(X.array[0], np.rint(X.array[0]))


cdef class WholeBlock(Owner):
    """Blocks are laid out as in moments.pyx, and have at most 2,048 rows."""

    def __init__(self, int p, int n_outputs, int n_rows, int parts):
        self.p, self.width, self.ld = p, p + n_outputs, spacing(n_rows + 1)
        self.length = padded(n_rows, 32) | 32
        self.zeros(&self.cells, parts * padded(p, 4) * self.length * sizeof(short))
        self.reserve(&self.sums, parts * p * sizeof(double))
        self.reserve(&self.spare, parts * self.width * sizeof(double))
        self.count_up(&self.counting, self.width)

    cdef bint take(
        self, const double* block, int n, const double* weights, int part
    ) noexcept nogil:
        """Copies X before it is centred, if it is whole and the weights are equal."""
        cdef short* cells = self.cells + part * padded(self.p, 4) * self.length
        cdef Py_ssize_t j
        for j in range(n):
            if weights[j] != weights[0]:
                return False
        for j in range(self.p):
            if not kernel.as_whole(block + j * self.ld, n, cells + j * self.length):
                return False
            memset(cells + j * self.length + n, 0, (self.length - n) * sizeof(short))
            self.sums[part * self.p + j] = kernel.sum(block + j * self.ld, n)
        return True

    cdef void add_gram(
        self, const double* block, int n, double weight, int part, double* out
    ) noexcept nogil:
        """Adds the Gram matrix of the block, which is now centred and has its one further row."""
        cdef double* spare = self.spare + part * self.width
        cdef Py_ssize_t i, j, p = self.p, width = self.width
        kernel.whole_gram(self.cells + part * padded(p, 4) * self.length, self.length, p,
                          self.sums + part * p, n, weight / n / n, out, width)
        for j in range(p):
            spare[j] = block[j * self.ld + n]
        for j in range(p):
            kernel.axpy(spare[j], spare + j, out + j * (width + 1), p - j)
        for j in range(p, width):
            memset(spare, 0, width * sizeof(double))
            kernel.cross(Lines(block, self.ld, n + 1, Indices(self.counting, j + 1)),
                         block + j * self.ld, 0, 1, spare, 0)
            for i in range(j + 1):
                out[i * width + j] += spare[i]
