"""Squared error, for one response or several."""

from libc.string cimport memcpy

from _regfast.base.kernels cimport kernel
from _regfast.family.family cimport RUN, SQUARED_ERROR, Family, Structure


cdef class Gaussian(Family):
    """loss = (y - eta)^2 / 2"""

    cdef Structure structure(self) noexcept nogil:
        return SQUARED_ERROR

    cdef double loss(self, int start, int count, double* eta, double* residual) noexcept nogil:
        cdef double[RUN] errors
        cdef const double* weights = &self.weights[start]
        cdef const double* y
        cdef double total = 0
        cdef int k, i
        for k in range(self.n_outputs):
            y = &self.y[k, start]
            for i in range(count):
                errors[i] = y[i] - eta[i]
                residual[i] = weights[i] * errors[i]
            total += kernel.dot(errors, residual, count)
            eta, residual = eta + self.ld, residual + self.ld
        return total / 2

    cdef void curve(self, int start, int count) noexcept nogil:
        cdef int k
        for k in range(self.n_outputs):
            memcpy(self.curvature + k * self.ld + start, &self.weights[start],
                   count * sizeof(double))

    cdef double conjugate_gap(self, int start, int count, double scale) noexcept nogil:
        """(1 - scale)^2 times the loss."""
        cdef double error, total = 0
        cdef int k, i
        for k in range(self.n_outputs):
            for i in range(start, start + count):
                error = self.y[k, i] - self.eta[k * self.ld + i]
                total += self.weights[i] * error * error
        return (1 - scale) * (1 - scale) * total / 2
