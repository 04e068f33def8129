"""Estimates z_j @ r for a matrix of bytes, which needs no rounded copy: r is rounded instead.

With r = step * q + e for whole numbers q, the product x_j @ q is exact. Since z_j has a weighted
norm of at most 1, |z_j @ e| <= ||e / sqrt(w)||.
"""

from libc.math cimport fabs, rint, sqrt

from _regfast.base.kernels cimport kernel
from _regfast.base.table cimport LARGEST_WHOLE


cdef Rounded round_off(
    const double* residual, const double* weights, Indices places, short* out
) noexcept nogil:
    cdef double whole, miss, step, peak = 1e-300, squares = 0, total = 0, mass = 0
    cdef int i
    for i in range(places.count):
        peak = max(peak, fabs(residual[i]))
    step = peak / LARGEST_WHOLE
    for i in range(places.count):
        whole = rint(residual[i] / step)
        miss, out[places.at[i]] = residual[i] - step * whole, <short> whole
        squares, total, mass = squares + miss * miss / weights[i], total + whole, mass + fabs(whole)
    return Rounded(step, total, mass, sqrt(squares))


cdef class ByteSketch(Sketch):
    def __init__(self, matrix, rows, weights, mean, factor, team):
        super().__init__(matrix, rows, mean, factor, team)
        self.weights = weights
        self.zeros(&self.whole, self.matrix.n * sizeof(short))

    cdef int observe(self, const double* residual) except -1 nogil:
        self.rounded = round_off(residual, &self.weights[0], self.rows, self.whole)
        return Sketch.observe(self, residual)

    cdef void coarse_dots(self, Indices columns, double* values, double* errors) noexcept nogil:
        cdef double scale, shift
        cdef int k
        kernel.byte_dots(self.matrix.cells, columns, self.whole, self.matrix.n, values)
        for k in range(columns.count):
            scale = self.rounded.step * self.factor[columns.at[k]]
            shift = self.mean[columns.at[k]] * self.rounded.sum
            values[k] = (values[k] - shift) * scale
            errors[k] = self.rounded.error + 1e-15 * (fabs(shift) * scale + fabs(values[k]))
