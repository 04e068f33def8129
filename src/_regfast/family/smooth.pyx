"""Families that give only each row's loss and two derivatives, having no conjugate to hand."""

from libc.math cimport fabs

import numpy as np

from _regfast.base.kernels cimport kernel
from _regfast.base.required cimport require
from _regfast.family.family cimport ROW_BY_ROW, RUN, Family, Structure

cdef double FLATTEST = 1e-16


cdef class Smooth(Family):
    """`terms` gives a convex loss that is never negative, and is in multiples of `unit` here.

    A `constant` may take off some of what no eta could remove.
    """

    def __init__(self, y, weights, offset, double constant, double unit=1):
        require(self, "terms", <void*> self.terms, <void*> Smooth.terms)
        super().__init__(y, weights, offset, constant / unit)
        self.unit = unit

    cdef void terms(self, int start, int count, const double* eta, Terms* out) noexcept nogil:
        """For the rows from `start` on. `eta` and `out` begin at that row."""
        pass

    cdef Structure structure(self) noexcept nogil:
        return ROW_BY_ROW

    cdef double loss(self, int start, int count, double* eta, double* residual) noexcept nogil:
        cdef Terms at
        cdef double scale = 1 / self.unit
        cdef int i
        self.terms(start, count, eta, &at)
        for i in range(count):
            at.residuals[i] *= scale
        kernel.multiply(at.residuals, &self.weights[start], residual, count)
        return scale * kernel.dot(at.losses, &self.weights[start], count)

    cdef void curve(self, int start, int count) noexcept nogil:
        cdef Terms at
        cdef double scale = 1 / self.unit
        cdef int i
        self.terms(start, count, self.eta + start, &at)
        for i in range(count):
            at.curvatures[i] = max(at.curvatures[i] * scale, FLATTEST)
        kernel.multiply(at.curvatures, &self.weights[start], self.curvature + start, count)

    cdef double conjugate_gap(self, int start, int count, double scale) noexcept nogil:
        """A row's gap G(s) at s times its residual r has two bounds that need only convexity.

        G(1) = 0 and G(0) <= loss, so G(s) <= (1 - s) loss. And if the residual at eta + t has
        passed s r, then G(s) <= (1 - s) r t. Twice Newton's step is tried for t.
        """
        cdef Terms at, beyond
        cdef double[RUN] moved, bounds
        cdef const double* eta = self.eta + start
        cdef int i
        self.terms(start, count, eta, &at)
        for i in range(count):
            moved[i] = eta[i] + 2 * (1 - scale) * at.residuals[i] / max(
                at.curvatures[i], 0.01 * fabs(at.residuals[i]), FLATTEST * self.unit
            )
        self.terms(start, count, moved, &beyond)
        for i in range(count):
            bounds[i] = at.losses[i]
            if (beyond.residuals[i] - scale * at.residuals[i]) * at.residuals[i] <= 0:
                bounds[i] = min(bounds[i], at.residuals[i] * (moved[i] - eta[i]))
        return (1 - scale) * kernel.dot(bounds, &self.weights[start], count) / self.unit


cdef class Callback(Smooth):
    """`terms(y, eta)` returns the losses, residuals and curvatures, as the rows of an array.

    No exception can pass through the solver's threads. So the first is kept as the `failure`, and
    the loss is 0 from then on, which ends the solve.
    """

    cdef object function

    def __init__(self, y, weights, offset, double unit, terms):
        super().__init__(y, weights, offset, 0, unit)
        self.function = terms

    cdef void terms(self, int start, int count, const double* eta, Terms* out) noexcept nogil:
        cdef int i
        for i in range(count):
            out.losses[i], out.residuals[i], out.curvatures[i] = 0, 0, self.unit
        with gil:
            if self.failure is None:
                try:
                    self.call(start, count, eta, out)
                except BaseException as error:
                    self.failure = error

    cdef void call(self, int start, int count, const double* eta, Terms* out) except *:
        y, at = np.array(self.y[0, start:start + count]), np.array(<double[:count]> <double*> eta)
        np.asarray(<double[:3, :RUN]> <double*> out)[:, :count] = self.function(y, at)


cdef void softplus(const double* z, int count, double* tails, double* logs) noexcept nogil:
    """tails = exp(-|z|) and logs = log(1 + tails), with the digits that the sum would lose."""
    cdef int i
    for i in range(count):
        tails[i] = -fabs(z[i])
    kernel.exp(tails, tails, count)
    for i in range(count):
        logs[i] = 1 + tails[i]
    kernel.log(logs, logs, count)
    for i in range(count):
        logs[i] += (tails[i] - ((1 + tails[i]) - 1)) / (1 + tails[i])
