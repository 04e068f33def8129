"""Proportional odds, with the thresholds t minimised out at every evaluation.

A row of class c has the loss -log(expit(t_c - eta) - expit(t_(c-1) - eta)), which splits into

    softplus(eta - t_c) + softplus(t_(c-1) - eta) - log(1 - exp(t_(c-1) - t_c)):

a logistic *side* for each threshold next to the class, and a *barrier* that keeps those in order.
The sum is convex in eta and t together, so its minimum over t is convex in eta. Its Hessian is
diag(curvature) - C T^-1 C', where T is the tridiagonal one in t and -C holds the mixed derivatives.
"""

from libc.math cimport INFINITY, expm1, fabs, log1p
from libc.string cimport memcpy, memset

import numpy as np

from _regfast.base.kernels cimport kernel
from _regfast.family.family cimport COUPLED_ROWS, Family, Structure, rounding_of
from _regfast.family.smooth cimport softplus

cdef enum:
    MOST_STEPS = 200  # of Newton's on the thresholds

cdef double LINEAR = 1e-8  # a step whose square is rounding, so that it needs no evaluation
cdef double FLATTEST = 1e-16


cdef class Ordinal(Family):
    """`classes` count from 0, and none is absent.

    The sides come in runs: run 2 k is the class below threshold k, and run 2 k + 1 the class above.
    A side's loss is w softplus(z), with z = eta - t below and t - eta above, and p = expit(z).
    Barrier k lies between the thresholds k - 1 and k, at a distance d, and q = 1 / (exp(d) - 1).
    """

    cdef int m, n_sides  # m thresholds
    cdef const Py_ssize_t[::1] sides, runs  # each side's row; the first side of each run
    cdef const double[::1] w, totals  # the weights of the sides and of the classes
    cdef double[::1] z, tails, logs, slopes, bends, frozen  # by side: w p, w p (1 - p), its copy
    cdef double[::1] t, kept, step, q, pivots, frozen_pivots, stiff, frozen_stiff, gradient

    def __init__(self, classes, weights, offset):
        super().__init__(np.zeros((1, len(classes))), weights, offset)
        totals = np.bincount(classes, weights)
        self.m = len(totals) - 1
        runs = np.append(2 * classes, 2 * classes - 1)
        order = np.flatnonzero((runs >= 0) & (runs < 2 * self.m))
        order = order[np.argsort(runs[order], kind="stable")]
        self.sides, self.w = order % self.n, weights[order % self.n]
        self.runs = np.searchsorted(runs[order], np.arange(2 * self.m + 1))
        self.n_sides = len(order)
        self.z, self.tails, self.logs, self.slopes, self.bends, self.frozen = np.zeros(
            (6, len(order) + 1)
        )
        (self.kept, self.step, self.q, self.pivots, self.frozen_pivots, self.stiff,
         self.frozen_stiff, self.gradient) = np.zeros((8, self.m + 1))
        odds = totals.cumsum()[:self.m] / totals[::-1].cumsum()[::-1][1:]
        self.totals = totals
        self.t = np.append(np.log(odds), 0) + (0 if offset is None else (offset * weights).sum())

    def thresholds(self):
        """Those of the last evaluation."""
        return np.array(self.t[:self.m])

    cdef Structure structure(self) noexcept nogil:
        return COUPLED_ROWS

    cdef double joint_loss(self) noexcept nogil:
        """At `t`. Also sets the `gradient` in t, and the `pivots` of T's factorisation."""
        cdef const Py_ssize_t* sides = &self.sides[0]
        cdef const double* w = &self.w[0]
        cdef const double* eta = self.eta
        cdef double* z = &self.z[0]
        cdef double* tails = &self.tails[0]
        cdef double* logs = &self.logs[0]
        cdef double* slopes = &self.slopes[0]
        cdef double* bends = &self.bends[0]
        cdef double total = 0, sign, t, likelier, pivot = 0
        cdef Py_ssize_t j, k, first, middle, stop
        for k in range(1, self.m):
            if not self.t[k] > self.t[k - 1]:
                return INFINITY
            self.q[k] = 1 / expm1(self.t[k] - self.t[k - 1])
            self.stiff[k] = self.totals[k] * self.q[k] * (1 + self.q[k])
            total += self.totals[k] * log1p(self.q[k])
        for k in range(2 * self.m):
            sign, t = -1 if k & 1 else 1, self.t[k // 2]
            for j in range(self.runs[k], self.runs[k + 1]):
                z[j] = sign * (eta[sides[j]] - t)
        softplus(z, self.n_sides, tails, logs)
        for j in range(self.n_sides):
            likelier = 1 / (1 + tails[j])
            logs[j] += max(z[j], 0)
            slopes[j] = w[j] * likelier * (1 if z[j] > 0 else tails[j])
            bends[j] = w[j] * max(tails[j] * likelier * likelier, FLATTEST)
        for k in range(self.m):
            first, middle, stop = self.runs[2 * k], self.runs[2 * k + 1], self.runs[2 * k + 2]
            self.gradient[k] = (
                kernel.sum(slopes + middle, stop - middle) + self.totals[k + 1] * self.q[k + 1]
                - kernel.sum(slopes + first, middle - first) - self.totals[k] * self.q[k]
            )
            # Eliminating a threshold leaves its curvature and the barrier's in series.
            pivot *= self.stiff[k] / (pivot + self.stiff[k]) if k else 0
            pivot += kernel.sum(bends + first, stop - first)
            self.pivots[k] = pivot + self.stiff[k + 1]
        return total + kernel.dot(logs, w, self.n_sides)

    cdef void solve(self, const double* pivots, const double* stiff) noexcept nogil:
        """step = T^-1 step. T has -stiff beside its diagonal."""
        cdef int k
        for k in range(1, self.m):
            self.step[k] += self.step[k - 1] * stiff[k] / pivots[k - 1]
        for k in range(self.m - 1, -1, -1):
            self.step[k] = (self.step[k] + stiff[k + 1] * self.step[k + 1]) / pivots[k]

    cdef double loss(self, int start, int count, double* eta, double* residual) noexcept nogil:
        """Newton's method from the last thresholds, in a trust region. Infinite if that fails."""
        memset(residual, 0, self.n * sizeof(double))
        if not self.m:
            return 0
        cdef double value = self.joint_loss(), radius = 4, before, length, share, unbalanced
        cdef int k, _step
        for _step in range(MOST_STEPS):
            length, unbalanced = 0, 0
            for k in range(self.m):
                self.step[k] = -self.gradient[k]
            self.solve(&self.pivots[0], &self.stiff[0])
            for k in range(self.m):
                length = max(length, fabs(self.step[k]) * (1 + self.q[k] + self.q[k + 1]))
                unbalanced = max(unbalanced, fabs(self.gradient[k]))
            if length <= LINEAR or unbalanced <= FLATTEST:
                self.set_residual(length <= LINEAR)
                return value
            memcpy(&self.kept[0], &self.t[0], self.m * sizeof(double))
            before, share = value, min(1, radius / length)
            while True:
                for k in range(self.m):
                    self.t[k] = self.kept[k] + share * self.step[k]
                value = self.joint_loss()
                if value <= before + 1e-13 * (1 + before):
                    break
                if not share * length > LINEAR:
                    memcpy(&self.t[0], &self.kept[0], self.m * sizeof(double))
                    return INFINITY
                share /= 4
            radius = max(4 * share * length, 1)
        return INFINITY

    cdef void set_residual(self, bint takes_step) noexcept nogil:
        cdef const Py_ssize_t* sides = &self.sides[0]
        cdef const double* slopes = &self.slopes[0]
        cdef const double* bends = &self.bends[0]
        cdef double* residual = self.residual
        cdef double sign, step
        cdef Py_ssize_t j, k
        for k in range(2 * self.m):
            sign, step = -1 if k & 1 else 1, self.step[k // 2] if takes_step else 0
            for j in range(self.runs[k], self.runs[k + 1]):
                residual[sides[j]] += bends[j] * step - sign * slopes[j]
        for k in range(self.m * takes_step):
            self.t[k] += self.step[k]

    cdef void curve(self, int start, int count) noexcept nogil:
        """`curvature` is that at fixed thresholds, which bounds the Hessian from above."""
        cdef int j
        memset(self.curvature, 0, self.n * sizeof(double))
        for j in range(self.n_sides):
            self.frozen[j] = self.bends[j]
            self.curvature[self.sides[j]] += self.bends[j]
        memcpy(&self.frozen_pivots[0], &self.pivots[0], self.m * sizeof(double))
        memcpy(&self.frozen_stiff[0], &self.stiff[0], self.m * sizeof(double))

    cdef void follow(self, const double* move) noexcept nogil:
        """step = T^-1 C' move: how the thresholds follow a move of eta."""
        cdef double total
        cdef Py_ssize_t j, k
        for k in range(self.m):
            total = 0
            for j in range(self.runs[2 * k], self.runs[2 * k + 2]):
                total += self.frozen[j] * move[self.sides[j]]
            self.step[k] = total
        self.solve(&self.frozen_pivots[0], &self.frozen_stiff[0])

    cdef void weigh(self, int output, int other, const double* z, double* out) noexcept nogil:
        cdef Py_ssize_t j, k
        self.follow(z)
        kernel.multiply(self.curvature, z, out, self.n)
        for k in range(self.m):
            for j in range(self.runs[2 * k], self.runs[2 * k + 2]):
                out[self.sides[j]] -= self.frozen[j] * self.step[k]

    cdef double conjugate_gap(self, int start, int count, double scale) noexcept nogil:
        """Scaling every p and q keeps the thresholds balanced. A side's divergence is at most its
        chi^2, and at most (1 - scale) times its loss."""
        cdef double total = 0, odds
        cdef int j, k
        for j in range(self.n_sides):
            odds = 1 / self.tails[j] if self.z[j] > 0 else self.tails[j]
            total += self.w[j] * (1 - scale) * min((1 - scale) * odds, self.logs[j])
        for k in range(1, self.m):
            total += self.totals[k] * barrier_gap(self.q[k], (scale - 1) * self.q[k])
        return total

    cdef double projection_gap(self, const double* move) except -1 nogil:
        """Every p and q changes by its frozen curvature times twice its own move.

        With the thresholds following, they stay balanced. A p stays from 0 to 1 if it changes by
        no more than p (1 - p), and its divergence is then at most chi^2.
        """
        cdef double total = 0, change
        cdef Py_ssize_t j, k
        self.follow(move)
        for k in range(self.m):
            for j in range(self.runs[2 * k], self.runs[2 * k + 2]):
                change = 2 * self.frozen[j] * fabs(move[self.sides[j]] - self.step[k])
                if change <= self.bends[j]:
                    total += change * change / self.bends[j]
                elif not change <= rounding_of(self.w[j], 0, 0):
                    return INFINITY
            if k:
                change = 2 * self.frozen_stiff[k] * fabs(self.step[k] - self.step[k - 1])
                if change <= self.totals[k] * self.q[k]:
                    total += self.totals[k] * barrier_gap(self.q[k], change / self.totals[k])
                elif not change <= rounding_of(self.totals[k], 0, 0):
                    return INFINITY
        return total


cdef inline double barrier_gap(double q, double change) noexcept nogil:
    """Bounds a barrier's Fenchel-Young gap, for |change| <= q.

    Its conjugate has the curvature 1 / (x (1 + x)), which is at most 1 / ((1 - u) q) at
    x = q + u change. Taylor's remainder integrates (1 - u) change^2 times that.
    """
    return change * (change / q) if q else 0
