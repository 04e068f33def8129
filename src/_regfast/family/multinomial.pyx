"""Cross-entropy over several classes, with one linear predictor for each."""

from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy

from _regfast.base.kernels cimport kernel
from _regfast.family.family cimport RUN, SOFTMAX, Family, Structure, rounding_of

cdef double LEAST_CURVATURE = 1e-15  # covers the rounding of 1 - p, so the Hessian stays definite


cdef class Multinomial(Family):
    """loss = log(sum(exp(eta))) - y @ eta + constant, where y holds each class's share of a row."""

    def __init__(self, y, weights, offset, double constant):
        super().__init__(y, weights, offset, constant)

    cdef Structure structure(self) noexcept nogil:
        return SOFTMAX

    cdef void softmax(self, int start, int count, double* out, double* log_total) noexcept nogil:
        """Writes the probabilities to `out`, which is laid out like `eta`."""
        cdef double[RUN] largest, total
        cdef const double* eta
        cdef double* row
        cdef int k, i
        memcpy(largest, self.eta + start, count * sizeof(double))
        for k in range(1, self.n_outputs):
            eta = self.eta + k * self.ld + start
            for i in range(count):
                largest[i] = max(largest[i], eta[i])
        for i in range(count):
            total[i] = 0
        for k in range(self.n_outputs):
            eta, row = self.eta + k * self.ld + start, out + k * self.ld + start
            for i in range(count):
                row[i] = eta[i] - largest[i]
            kernel.exp(row, row, count)
            kernel.axpy(1, row, total, count)
        kernel.log(total, log_total, count)
        for i in range(count):
            log_total[i], total[i] = log_total[i] + largest[i], 1 / total[i]
        for k in range(self.n_outputs):
            row = out + k * self.ld + start
            for i in range(count):
                row[i] *= total[i]

    cdef double loss(self, int start, int count) noexcept nogil:
        cdef double[RUN] terms
        cdef const double* weights = &self.weights[start]
        cdef const double* y
        cdef const double* eta
        cdef double* residual
        cdef int k, i
        self.softmax(start, count, self.residual, terms)
        for k in range(self.n_outputs):
            y, eta = &self.y[k, start], self.eta + k * self.ld + start
            residual = self.residual + k * self.ld + start
            for i in range(count):
                terms[i] -= y[i] * eta[i]
                residual[i] = weights[i] * (y[i] - residual[i])
        return kernel.dot(terms, weights, count)

    cdef void curve(self, int start, int count) noexcept nogil:
        cdef double[RUN] log_total
        cdef double p
        cdef int k, i
        self.softmax(start, count, self.probs, log_total)
        for k in range(self.n_outputs):
            for i in range(start, start + count):
                p = self.probs[k * self.ld + i]
                self.curvature[k * self.ld + i] = self.weights[i] * (p * (1 - p) + LEAST_CURVATURE)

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

    cdef double conjugate_gap(self, int start, int count, double scale) noexcept nogil:
        """The Kullback-Leibler divergence of m = y - scale * (y - p) from p."""
        cdef double[RUN] p, m, log_p, log_m
        cdef double total = 0
        cdef int k, i
        for k in range(self.n_outputs):
            for i in range(count):
                p[i] = self.residual[k * self.ld + start + i] / self.weights[start + i]
                m[i], p[i] = self.y[k, start + i] - scale * p[i], self.y[k, start + i] - p[i]
            kernel.log(p, log_p, count)
            kernel.log(m, log_m, count)
            kernel.axpy(-1, log_p, log_m, count)
            total += kernel.weighted_dot(m, log_m, &self.weights[start], count)
        return total

    cdef double projection_gap(self, const double* move) except -1 nogil:
        """Each row's p becomes p + change. If none is then negative, chi^2 bounds the gap."""
        cdef double[RUN] mean
        cdef double p, change, total = 0, negligible = rounding_of(1, 0, 0)
        cdef Py_ssize_t place
        cdef int run, start, count, k, i
        for run in range((self.n - 1) // RUN + 1):
            start, count = run * RUN, min(self.n - run * RUN, RUN)
            for i in range(count):
                mean[i] = 0
            for k in range(self.n_outputs):
                place = k * self.ld + start
                for i in range(count):
                    mean[i] += self.probs[place + i] * move[place + i]
            for k in range(self.n_outputs):
                place = k * self.ld + start
                for i in range(count):
                    change = 2 * self.probs[place + i] * (move[place + i] - mean[i])
                    change += 2 * LEAST_CURVATURE * move[place + i]  # far from 0 on a far-off row
                    if fabs(change) <= negligible:
                        continue
                    p = self.y[k, start + i] - self.residual[place + i] / self.weights[start + i]
                    if not (p > 0 and p + change >= 0):
                        return INFINITY
                    total += self.weights[start + i] * change * change / p
        return total
