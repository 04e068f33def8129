"""The Tweedie losses with a log link, from Poisson (power 1) to gamma (power 2)."""

from libc.math cimport INFINITY

from _regfast.base.kernels cimport kernel
from _regfast.base.table cimport Rows
from _regfast.family.family cimport ROW_BY_ROW, RUN, Family, Structure


cdef class Tweedie(Family):
    """loss = a / (power - 1) + b / (2 - power) + constant, and residual = a - b.

    Here a = y exp((1 - power) eta) and b = exp((2 - power) eta). At either end of the range of
    powers, one term becomes linear in eta.
    """

    cdef double falling, rising

    def __init__(self, y, weights, offset, double constant, double power):
        super().__init__(y, weights, offset, constant)
        self.falling, self.rising = power - 1, 2 - power

    cdef Structure structure(self) noexcept nogil:
        return ROW_BY_ROW

    cdef double loss(self, int start, int count, double* eta, double* residual) noexcept nogil:
        return kernel.tweedie(
            Rows(&self.y[0, start], &self.weights[start], eta, residual, count),
            self.falling, self.rising,
        )

    cdef void curve(self, int start, int count) noexcept nogil:
        cdef double[RUN] a, b
        cdef int i
        for i in range(count):
            a[i], b[i] = -self.falling * self.eta[start + i], self.rising * self.eta[start + i]
        kernel.exp(a, a, count if self.falling else 0)
        kernel.exp(b, b, count if self.rising else 0)
        for i in range(count):
            self.curvature[start + i] = self.weights[start + i] * max(
                self.falling * self.y[0, start + i] * a[i] + self.rising * b[i], 1e-16
            )

    cdef double rough_excess(self, double scale) noexcept nogil:
        """Poisson's divergence is at most chi^2."""
        return INFINITY if self.falling else (1 - scale) * (1 - scale) * kernel.pearson(
            Rows(&self.y[0, 0], &self.weights[0], NULL, self.residual, self.n), INFINITY
        )

    cdef double conjugate_gap(self, int start, int count, double scale) noexcept nogil:
        """Splits the change of the dual point between the two terms, by their curvatures.

        Any split bounds the conjugate from above; this one is exact for Poisson and gamma.
        """
        return kernel.tweedie_gap(
            Rows(&self.y[0, start], &self.weights[start], self.eta + start, NULL, count),
            self.falling, self.rising, scale,
        )
