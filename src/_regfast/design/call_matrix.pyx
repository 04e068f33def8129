"""Genotype calls as a PLINK file keeps them: by variant, two bits for each person."""

import numpy as np

from _regfast.base.kernels cimport kernel
from _regfast.base.table cimport CHUNK_CALLS, Vectors


cdef class CallMatrix:
    """Column j has the calls of `n` people from data[starts[j]] on.

    The methods take `values`, with a row for each listed column: what its four codes stand for.
    """

    def __init__(self, data, starts, int n):
        self.data, self.starts, self.n = data, starts, n
        # The kernels read whole chunks, which must not pass the end of the mapping.
        self.tail_start = max(len(data) - (n + 3) // 4 - CHUNK_CALLS // 4, 0)
        self.tail = np.pad(data[self.tail_start:], (0, CHUNK_CALLS // 4))

    cdef Variant variant(self, int column, const double* values) noexcept nogil:
        cdef Py_ssize_t start = self.starts[column], past = start - self.tail_start
        cdef Variant result
        result.calls = &self.data[start] if past < 0 else &self.tail[past]
        for code in range(4):
            result.values[code] = values[code]
        return result

    def block(self, const int[::1] people, const int[::1] columns, const double[:, ::1] values):
        """people x columns"""
        cdef double[:, ::1] out = np.empty((columns.shape[0], people.shape[0]))
        cdef Variant variant
        cdef Py_ssize_t i, k
        with nogil:
            for k in range(columns.shape[0]):
                variant = self.variant(columns[k], &values[k, 0])
                for i in range(people.shape[0]):
                    out[k, i] = variant.values[call_at(variant.calls, people[i])]
        return out.base.T

    cdef void dots_of(
        self, Indices columns, const double* values, const double* vector, double* out
    ) noexcept nogil:
        """Products with a vector over all people. These `values` have a row for every column."""
        cdef Vectors others = Vectors(<double*> vector, 0, self.n, 1)
        cdef Variant[64] variants
        cdef int a, k, j, width
        for k in range(0, columns.count, 64):
            width = min(64, columns.count - k)
            for a in range(width):
                j = columns.at[k + a]
                variants[a], out[k + a] = self.variant(j, values + 4 * <Py_ssize_t> j), 0
            kernel.call_dots(variants, width, 0, others, out + k, 0)

    def dots(self, const double[::1] vector, int first, const double[:, ::1] values):
        """The same for the columns from `first` on."""
        cdef const int[::1] columns = np.arange(first, first + len(values), dtype=np.intc)
        cdef double[::1] out = np.empty(len(values))
        with nogil:
            self.dots_of(Indices(&columns[0], columns.shape[0]),
                         &values[0, 0] - 4 * <Py_ssize_t> first, &vector[0], &out[0])
        return out.base
