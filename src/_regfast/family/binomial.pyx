"""Logistic loss, for a response from 0 to 1."""

from libc.math cimport fabs

from _regfast.base.kernels cimport kernel
from _regfast.base.table cimport Rows
from _regfast.family.family cimport ROW_BY_ROW, RUN, Family, Structure


cdef inline void tails(const double* eta, double* out, int count) noexcept nogil:
    """out = exp(-|eta|), which cannot overflow."""
    cdef int i
    for i in range(count):
        out[i] = -fabs(eta[i])
    kernel.exp(out, out, count)


cdef class Binomial(Family):
    """loss = log(1 + exp(eta)) - y * eta + constant"""

    cdef Structure structure(self) noexcept nogil:
        return ROW_BY_ROW

    cdef double loss(self, int start, int count, double* eta, double* residual) noexcept nogil:
        return kernel.logistic(
            Rows(&self.y[0, start], &self.weights[start], eta, residual, count),
            not self.inverse_weights,
        )

    cdef void curve(self, int start, int count) noexcept nogil:
        cdef double[RUN] tail
        cdef int i
        tails(self.eta + start, tail, count)
        for i in range(count):
            self.curvature[start + i] = self.weights[start + i] * (
                max(tail[i], 1e-16) / ((1 + tail[i]) * (1 + tail[i]))
            )

    cdef double rough_excess(self, double scale) noexcept nogil:
        """The divergence below is at most chi^2."""
        return (1 - scale) * (1 - scale) * kernel.pearson(
            Rows(&self.y[0, 0], &self.weights[0], NULL, self.residual, self.n), 1
        )

    cdef double conjugate_gap(self, int start, int count, double scale) noexcept nogil:
        """The Kullback-Leibler divergence of m = y - scale * (y - mean) from the mean."""
        cdef double[RUN] softplus, m, log_m, log_rest
        cdef const double* eta = self.eta + start
        cdef int i
        tails(eta, softplus, count)
        for i in range(count):
            m[i] = self.y[0, start + i] - scale * self.residual[start + i] / self.weights[start + i]
            softplus[i], log_rest[i] = 1 + softplus[i], 1 - m[i]
        kernel.log(softplus, softplus, count)
        kernel.log(m, log_m, count)
        kernel.log(log_rest, log_rest, count)
        for i in range(count):
            softplus[i] += max(eta[i], 0) + m[i] * (log_m[i] - eta[i]) + (1 - m[i]) * log_rest[i]
        return kernel.dot(softplus, &self.weights[start], count)
