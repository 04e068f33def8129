"""Cross-entropy over several classes, with one linear predictor for each."""

from libc.math cimport INFINITY, fabs, log
from libc.string cimport memcpy

import numpy as np

from _regfast.base.kernels cimport kernel
from _regfast.base.table cimport Vectors
from _regfast.family.family cimport RUN, SOFTMAX, Family, Structure, rounding_of

cdef double LEAST_CURVATURE = 1e-15  # covers the rounding of 1 - p, so the Hessian stays definite


cdef class Multinomial(Family):
    """loss = log(sum(exp(eta))) - y @ eta + constant, where y holds each class's share of a row.

    A row has few classes, mostly one: those of row i are the *labels* [starts[i], starts[i + 1]).
    """

    cdef const Py_ssize_t[::1] starts, label_rows, places  # a place is in `eta` and `residual`
    cdef const double[::1] shares

    def __init__(self, y, weights, offset, double constant):
        super().__init__(y, weights, offset, constant)
        classes, rows = np.divmod(np.flatnonzero(y), self.n)
        order = np.argsort(rows, kind="stable")
        classes, rows = classes[order], rows[order]
        self.starts = np.append(0, np.bincount(rows, minlength=self.n).cumsum())
        self.label_rows, self.places, self.shares = rows, classes * self.ld + rows, y[classes, rows]

    cdef Structure structure(self) noexcept nogil:
        return SOFTMAX

    cdef double loss(self, int start, int count, double* eta, double* residual) noexcept nogil:
        cdef double[RUN] tops
        cdef double weight, total = kernel.softmax(
            Vectors(eta, self.ld, count, self.n_outputs), &self.weights[start], -1, residual, tops
        )
        cdef Py_ssize_t label
        for label in range(self.starts[start], self.starts[start + count]):
            weight = self.weights[self.label_rows[label]] * self.shares[label]
            total += weight * (
                tops[self.label_rows[label] - start] - eta[self.places[label] - start]
            )
            residual[self.places[label] - start] += weight
        return total

    cdef void curve(self, int start, int count) noexcept nogil:
        cdef const double* weights = &self.weights[start]
        cdef const double* p
        cdef double* curvature
        cdef double[RUN] tops
        cdef int k, i
        kernel.softmax(Vectors(self.eta + start, self.ld, count, self.n_outputs), NULL, 1,
                       self.probs + start, tops)
        for k in range(self.n_outputs):
            p, curvature = self.probs + k * self.ld + start, self.curvature + k * self.ld + start
            for i in range(count):
                curvature[i] = weights[i] * (p[i] * (1 - p[i]) + LEAST_CURVATURE)

    cdef const double* coupling(self, int output, int other, double* spare) noexcept nogil:
        cdef const double* first = self.probs + output * self.ld
        cdef const double* second = self.probs + other * self.ld
        cdef const double* weights = &self.weights[0]
        cdef int i
        if output == other:
            return self.curvature + output * self.ld
        for i in range(self.n):
            spare[i] = -weights[i] * first[i] * second[i]
        return spare

    cdef void bend(self, int start, int count, double* move) noexcept nogil:
        kernel.softmax_bend(
            Vectors(move + start, self.ld, count, self.n_outputs), self.probs + start,
            &self.weights[start], LEAST_CURVATURE,
        )

    cdef double conjugate_gap(self, int start, int count, double scale) noexcept nogil:
        """The Kullback-Leibler divergence of m = y - scale * (y - p) from p.

        Off the labels m = scale * p, and those p sum to the labels' y - p.
        """
        cdef double weight, error, p, m, total = 0, others = scale * log(scale) if scale else 0
        cdef Py_ssize_t label
        for label in range(self.starts[start], self.starts[start + count]):
            weight = self.weights[self.label_rows[label]]
            error = self.residual[self.places[label]] / weight
            p = max(self.shares[label] - error, 1e-300)
            m = max(self.shares[label] - scale * error, 1e-300)
            total += weight * (m * log(m / p) + others * error)
        return total

    cdef double projection_gap(self, const double* move) except -1 nogil:
        """Each row's p becomes p + change. If none is then negative, chi^2 bounds the gap.

        All three are weighted here.
        """
        cdef double[RUN] terms
        cdef const double* weights
        cdef const double* y
        cdef const double* residual
        cdef const double* half
        cdef double p, change, total = 0, negligible = rounding_of(1, 0, 0)
        cdef int run, start, count, k, i
        self.reserve(&self.trial, self.n_outputs * self.ld * sizeof(double))
        for run in range((self.n - 1) // RUN + 1):
            start, count = run * RUN, min(self.n - run * RUN, RUN)
            for k in range(self.n_outputs):
                memcpy(self.trial + k * self.ld + start, move + k * self.ld + start,
                       count * sizeof(double))
            self.bend(start, count, self.trial)
            for k in range(self.n_outputs):
                half = self.trial + k * self.ld + start
                residual = self.residual + k * self.ld + start
                weights, y = &self.weights[start], &self.y[k, start]
                for i in range(count):
                    p, change = weights[i] * y[i] - residual[i], 2 * half[i]
                    terms[i] = change * (change / p) if (p > 0) & (p + change >= 0) else INFINITY
                    terms[i] = 0 if fabs(change) <= negligible * weights[i] else terms[i]
                total += kernel.sum(terms, count)
        return total
