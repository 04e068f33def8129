"""What the solver asks of a family.

A new family defines `structure`, `loss`, `curve` and `conjugate_gap`. Some structures need more
methods, which `Family.__init__` lists.
"""

from libc.math cimport INFINITY, NAN, fabs
from libc.string cimport memcpy, memset

import numpy as np

from _regfast.base.kernels cimport kernel
from _regfast.base.memory cimport spacing
from _regfast.base.required cimport require
from _regfast.base.team cimport MOST_THREADS, Team, part_start

cdef double REACH = 16  # lets a row's curvature have fallen to 2 / REACH of its frozen value

ctypedef struct Line:  # the job of `along`
    void* family
    const double* eta
    const double* move
    double step
    double[MOST_THREADS] values, slopes


cdef class Family(Owner):
    """F(eta) = sum_i weights_i * loss(y_i, eta_i), where the loss is half the unit deviance.

    `y` and `offset` have one row per output, and the weights sum to 1. So have `eta`, `residual`
    (minus the gradient of F) and `curvature` (its Hessian's diagonal); their rows lie `ld` apart.
    """

    def __init__(self, y, weights, offset=None, double constant=0):
        """`constant` is the part of F that does not depend on eta."""
        require(self, "structure", <void*> self.structure, <void*> Family.structure)
        require(self, "loss", <void*> self.loss, <void*> Family.loss)
        require(self, "curve", <void*> self.curve, <void*> Family.curve)
        require(self, "conjugate_gap", <void*> self.conjugate_gap, <void*> Family.conjugate_gap)
        cdef Structure structure = self.structure()
        if structure == SOFTMAX:
            require(self, "coupling", <void*> self.coupling, <void*> Family.coupling)
            require(self, "bend", <void*> self.bend, <void*> Family.bend)
        if structure == COUPLED_ROWS:
            require(self, "weigh", <void*> self.weigh, <void*> Family.weigh)
        if structure == SOFTMAX or structure == COUPLED_ROWS:
            require(self, "projection_gap", <void*> self.projection_gap,
                    <void*> Family.projection_gap)
        self.quadratic, self.separable = structure == SQUARED_ERROR, structure != COUPLED_ROWS
        self.y, self.weights, self.offset, self.constant = y, weights, offset, constant
        self.has_offset = offset is not None
        self.n_outputs, self.n = y.shape
        self.ld = spacing(self.n + 2)
        if structure == SOFTMAX:
            self.reserve(&self.probs, self.n_outputs * self.ld * sizeof(double))
        self.reserve(&self.eta, self.n_outputs * self.ld * sizeof(double))
        self.reserve(&self.residual, self.n_outputs * self.ld * sizeof(double))
        self.reserve(&self.curvature, self.n_outputs * self.ld * sizeof(double))
        cdef int i = 0
        while i < self.n and fabs(self.weights[i] * self.n - 1) < 1e-12:
            i += 1
        if i < self.n:
            self.reserve(&self.inverse_weights, self.n * sizeof(double))
            for i in range(self.n):
                self.inverse_weights[i] = min(1 / self.weights[i], 1e308)

    def at(self, eta):
        """F(eta) and the residual there, which the methods below then refer to."""
        self.rows(self.eta)[:] = eta
        return self.checked(self.evaluate(0, self.n)), self.rows(self.residual).copy()

    def along(self, const double[:, ::1] eta, const double[:, ::1] move, double step, Team team):
        """F and its slope in `step` at eta + step * move, which `residuals` then refers to."""
        cdef Line line
        line.family, line.eta, line.move, line.step = <void*> self, &eta[0, 0], &move[0, 0], step
        cdef double work = 3.0 * self.n * self.n_outputs * self.separable
        cdef int parts = team.parts(work)
        with nogil:
            team.run(line_task, &line, work)
        return self.checked((kernel.sum(line.values, parts), kernel.sum(line.slopes, parts)))

    def residuals(self):
        """A view, which the next evaluation overwrites."""
        return self.rows(self.residual)

    def take_hessian(self):
        with nogil:
            self.freeze()
        self.checked(None)

    def curvatures(self):
        """A view of the frozen Hessian's diagonal."""
        return self.rows(self.curvature)

    def total_curvature(self):
        """The frozen Hessian of the intercepts."""
        total = np.zeros((self.n_outputs, self.n_outputs))
        if self.probs:
            roots = self.rows(self.probs) * np.sqrt(self.weights)
            total -= roots @ roots.T
        np.fill_diagonal(total, self.curvatures().sum(axis=1))
        return total

    def hessian_times(self, const double[::1] z, int output, int other):
        cdef double[::1] out = np.empty(self.n)
        self.weigh(output, other, &z[0], &out[0])
        return out.base

    def young_gap(self, double scale):
        return self.checked(self.dual_excess(0, self.n, scale))

    def sides(self):
        """`side` for the positive residuals and for the negative."""
        cdef Side above = self.side(1), below = self.side(-1)
        return [[above.total, above.squares], [below.total, below.squares]]

    def projected_gap(self, move):
        cdef double[:, ::1] padded = np.zeros((self.n_outputs, self.ld))
        padded.base[:, :self.n] = move
        return self.checked(self.projection_gap(&padded[0, 0]))

    cdef object checked(self, result):
        if self.failure is not None:
            raise self.failure
        return result

    cdef object rows(self, double* array):
        return np.asarray(<double[:self.n_outputs, :self.ld]> array)[:, :self.n]

    cdef double evaluate(self, int start, int stop) noexcept nogil:
        """Adds the offset to these rows of `eta`, sets their residuals and returns their loss."""
        return self.evaluate_at(start, stop, self.eta, self.residual)

    cdef double evaluate_at(
        self, int start, int stop, double* eta, double* residual
    ) noexcept nogil:
        """`evaluate` on other arrays than the family's own, if it is separable."""
        cdef double total = self.constant if start == 0 and stop > 0 else 0
        cdef int k, count
        while start < stop:
            count = min(stop - start, RUN) if self.separable else stop - start
            for k in range(self.n_outputs if self.has_offset else 0):
                kernel.axpy(1, &self.offset[k, start], eta + k * self.ld + start, count)
            total += self.loss(start, count, eta + start, residual + start)
            start += count
        return total

    cdef void freeze(self) noexcept nogil:
        """Takes the curvature at the last evaluation, and keeps it until the next call."""
        cdef double peak = 0, value
        cdef int run, k, i, length = RUN if self.separable else self.n
        for run in range((self.n - 1) // length + 1):
            self.curve(run * length, min(self.n - run * length, length))
        for k in range(self.n_outputs):
            for i in range(self.n):
                value = self.curvature[k * self.ld + i]
                if value > peak * self.weights[i]:
                    peak = value / self.weights[i]
        self.peak_curvature = peak

    cdef double dual_excess(self, int start, int stop, double scale) noexcept nogil:
        """These rows' part of F(eta) + F*(-theta) + theta @ eta, at theta = scale * residual."""
        cdef double total = 0
        cdef int count
        while start < stop:
            count = min(stop - start, RUN) if self.separable else stop - start
            total += self.conjugate_gap(start, count, scale)
            start += count
        return total

    cdef double rough_excess(self, double scale) noexcept nogil:
        """A bound on the whole `dual_excess` that is much quicker, if the family has one."""
        return INFINITY

    cdef Side side(self, double sign) noexcept nogil:
        """The residuals of one sign, for a family with one output."""
        return kernel.side(self.residual, sign, self.inverse_weights, self.n)

    cdef double projection_gap(self, const double* move) except -1 nogil:
        """Bounds the Fenchel-Young gap at theta = residual - 2 H move, for the frozen Hessian H.

        This needs only convexity, and serves every separable family with one output. If theta_i
        lies between the row's residuals at eta_i and at eta_i + t, its gap is at most
        |theta_i - residual_i| |t|. Infinity means that some row's does not.
        """
        cdef const double* residual = self.residual
        cdef double change, total = 0
        cdef int i, run
        self.reserve(&self.trial, 2 * self.ld * sizeof(double))
        for i in range(self.n):
            self.trial[i] = self.eta[i] + REACH * move[i]
        for run in range((self.n - 1) // RUN + 1):
            i = run * RUN
            self.loss(i, min(self.n - i, RUN), self.trial + i, self.trial + self.ld + i)
        for i in range(self.n):
            change = 2 * self.curvature[i] * fabs(move[i])
            if not change <= fabs(self.trial[self.ld + i] - residual[i]) + rounding_of(
                self.weights[i], self.curvature[i], residual[i]
            ):
                return INFINITY
            total += change * REACH * fabs(move[i])
        return total

    cdef const double* coupling(self, int output, int other, double* spare) noexcept nogil:
        """Each row's frozen second derivative in these two outputs, maybe written to `spare`."""
        if output == other:
            return self.curvature + output * self.ld
        return <double*> memset(spare, 0, self.n * sizeof(double))

    cdef void weigh(self, int output, int other, const double* z, double* out) noexcept nogil:
        """out = (the frozen Hessian's block for these two outputs) @ z"""
        kernel.multiply(self.coupling(output, other, out), z, out, self.n)

    cdef void bend(self, int start, int count, double* move) noexcept nogil:
        """move = (the frozen Hessian) @ move on these rows, for a SOFTMAX structure."""

    # What every family defines

    cdef Structure structure(self) noexcept nogil:
        return UNDECLARED

    cdef double loss(self, int start, int count, double* eta, double* residual) noexcept nogil:
        """Sets `residual` from `eta`, both from row `start` on. Returns the rows' part of F."""
        return NAN

    cdef void curve(self, int start, int count) noexcept nogil:
        """Sets `curvature` from `eta` on `count` rows."""
        pass

    cdef double conjugate_gap(self, int start, int count, double scale) noexcept nogil:
        """The part of `dual_excess` that comes from `count` rows."""
        return NAN


cdef void line_task(void* context, int part, int parts) noexcept nogil:
    follow(<Family> (<Line*> context).family, <Line*> context, part, parts)


cdef void follow(Family family, Line* line, int part, int parts) noexcept nogil:
    cdef int k, count, start = part_start(family.n, part, parts)
    cdef int stop = part_start(family.n, part + 1, parts)
    cdef Py_ssize_t given, own
    line.values[part] = line.slopes[part] = 0
    while start < stop:
        count = min(stop - start, RUN) if family.separable else stop - start
        for k in range(family.n_outputs):
            given, own = <Py_ssize_t> k * family.n + start, k * family.ld + start
            memcpy(family.eta + own, line.eta + given, count * sizeof(double))
            kernel.axpy(line.step, line.move + given, family.eta + own, count)
        line.values[part] += family.evaluate(start, start + count)
        for k in range(family.n_outputs):
            given, own = <Py_ssize_t> k * family.n + start, k * family.ld + start
            line.slopes[part] -= kernel.dot(family.residual + own, line.move + given, count)
        start += count
