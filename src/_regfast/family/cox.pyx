"""Cox's partial likelihood, with strata and start times."""

from libc.math cimport INFINITY, exp, fabs
from libc.string cimport memcpy, memset

import numpy as np

from _regfast.base.kernels cimport kernel
from _regfast.family.family cimport COUPLED_ROWS, Family, Structure, rounding_of
from _regfast.family.risk_sets cimport RiskSets

from _regfast.family.risk_sets import tie_groups


cdef class Cox(Family):
    """A tie group with d events has d terms v * (log(R - f D) - the events' mean eta).

    R sums the risks w exp(eta) of the rows at risk, D those of the events, and v is the events'
    mean weight. Efron's rule takes f = 0, 1/d, ..., (d - 1)/d, and Breslow's f = 0. A constant
    added to eta changes no term, so each group works in the units of its risk set.

    `y` is as for `tie_groups`. Term t belongs to the row `events[t]` and to the group `groups[t]`.
    """

    cdef RiskSets sets
    cdef int n_terms, n_groups
    cdef bint shares_ties  # some f is not 0
    cdef const Py_ssize_t[::1] events, groups, starts  # `starts` has each group's first term
    cdef const double[::1] v, f, event_weights  # by term
    cdef const double[::1] deaths  # by row: weight * event
    cdef double[::1] denominators, logs, own, frozen_own  # by term; `own` is the event's risk
    cdef double[::1] sums  # by group
    cdef double[:, ::1] bends  # by group: the frozen sums of v f^k / denominator^2, for k = 0, 1, 2
    cdef double[::1] frozen_eta

    def __init__(self, y, weights, offset, bint efron):
        """`constant` is such that the least loss, with only the events at risk, is 0."""
        super().__init__(y[:1], weights, offset)
        earliest, first, last = tie_groups(y)
        events = np.flatnonzero(y[1])
        events = events[np.argsort(last[events], kind="stable")]
        groups = last[events]
        counts = np.bincount(groups)
        totals, ties = np.bincount(groups, weights[events])[groups], counts[groups]
        starts = np.append(0, counts.cumsum())
        v, f = totals / ties, efron * (np.arange(len(events)) - starts[groups]) / ties
        self.constant = -(v * np.log(totals * (1 - f))).sum()
        self.events, self.groups, self.starts, self.v, self.f = events, groups, starts, v, f
        self.event_weights, self.deaths = weights[events], weights * y[1]
        self.n_terms, self.n_groups, self.shares_ties = len(events), len(counts), f.any()
        self.sets = RiskSets(len(counts), earliest, first, last)
        self.denominators, self.logs, self.own, self.frozen_own = np.zeros((4, len(events) + 1))
        self.sums, self.bends = np.zeros(len(counts) + 1), np.zeros((3, len(counts) + 1))
        self.frozen_eta = np.zeros(self.n)

    def log_hazards(self):
        """An event of each group, and the log of the baseline's step there. Call `at` first."""
        steps = np.bincount(self.groups, np.divide(self.v, self.denominators[:self.n_terms]))
        levels = np.array([self.sets.levels[m] for m in range(self.n_groups)])
        return np.take(self.events, self.starts[:self.n_groups]), np.log(steps) - levels

    def schoenfeld(self, const double[::1] z):
        """By row: weight * event * (z - its mean over the rows at risk). Call `at` first."""
        events, groups, count = np.asarray(self.events), np.asarray(self.groups), self.n_terms
        own_z = np.take(z, events)
        self.sets.sum_rows(False, &z[0], &self.sums[0])
        dying = np.bincount(groups, own_z * self.own[:count])[groups]
        means = (np.take(self.sums, groups) - dying * self.f) / self.denominators[:count]
        means = (np.bincount(groups, means) / np.diff(self.starts))[groups]
        return np.bincount(events, (own_z - means) * self.event_weights, self.n)

    cdef Structure structure(self) noexcept nogil:
        return COUPLED_ROWS

    cdef double loss(self, int start, int count, double* eta, double* residual) noexcept nogil:
        memcpy(residual, &self.deaths[0], self.n * sizeof(double))
        if not self.n_terms:
            return 0
        cdef const Py_ssize_t* events = &self.events[0]
        cdef const Py_ssize_t* groups = &self.groups[0]
        cdef const double* levels = self.sets.levels
        cdef double* denominators = &self.denominators[0]
        cdef double* steps = &self.sums[0]  # of the hazard
        cdef double* own = &self.own[0]
        cdef const double* v = &self.v[0]
        cdef int t
        self.sets.set_risks(eta, &self.weights[0])
        for t in range(self.n_terms):
            own[t] = eta[events[t]] - levels[groups[t]]
        cdef double linear = kernel.dot(own, &self.event_weights[0], self.n_terms)
        kernel.exp(own, own, self.n_terms)
        kernel.multiply(own, &self.event_weights[0], own, self.n_terms)
        if self.n_terms == self.n_groups:
            self.sets.sum_rows(False, NULL, denominators)
            for t in range(self.n_terms):
                steps[t] = v[t] / denominators[t]
        else:
            self.share_ties()
        self.sets.sum_sets(False, steps, residual)
        kernel.log(denominators, &self.logs[0], self.n_terms)
        return kernel.dot(&self.logs[0], v, self.n_terms) - linear

    cdef void share_ties(self) noexcept nogil:
        """Sets the denominators and the hazard's steps, and spares the events their part of it."""
        cdef double* sums = &self.sums[0]
        cdef double dying, hazard, spared, step
        cdef Py_ssize_t m, t
        self.sets.sum_rows(False, NULL, sums)
        for m in range(self.n_groups):
            dying, hazard, spared = 0, 0, 0
            for t in range(self.starts[m], self.starts[m + 1]):
                dying += self.own[t]
            for t in range(self.starts[m], self.starts[m + 1]):
                self.denominators[t] = sums[m] - self.f[t] * dying
                step = self.v[t] / self.denominators[t]
                hazard, spared = hazard + step, spared + step * self.f[t]
            for t in range(self.starts[m], self.starts[m + 1]):
                self.residual[self.events[t]] += self.own[t] * spared
            sums[m] = hazard

    cdef void curve(self, int start, int count) noexcept nogil:
        """`curvature` is each row's expected events. That bounds the Hessian from above."""
        cdef double term
        cdef int i, t
        for i in range(self.n):
            self.curvature[i] = max(self.deaths[i] - self.residual[i], 0)
        memcpy(&self.frozen_eta[0], self.eta, self.n * sizeof(double))
        memcpy(&self.frozen_own[0], &self.own[0], self.n_terms * sizeof(double))
        self.sets.freeze()
        memset(&self.bends[0, 0], 0, 3 * (self.n_groups + 1) * sizeof(double))
        for t in range(self.n_terms):
            term = self.v[t] / max(self.denominators[t] * self.denominators[t], 1e-300)
            self.bends[0, self.groups[t]] += term
            self.bends[1, self.groups[t]] += term * self.f[t]
            self.bends[2, self.groups[t]] += term * self.f[t] * self.f[t]

    cdef void weigh(self, int output, int other, const double* z, double* out) noexcept nogil:
        """H z = curvature * z - risks * (the sum over terms of their mean of z, over R - f D)."""
        cdef double* sums = &self.sums[0]
        cdef const double* own = &self.frozen_own[0]
        cdef const Py_ssize_t* starts = &self.starts[0]
        cdef double dying, spared
        cdef Py_ssize_t m, t
        kernel.multiply(self.curvature, z, out, self.n)
        if not self.n_terms:
            return
        cdef const Py_ssize_t* events = &self.events[0]
        self.sets.sum_rows(True, z, sums)
        if not self.shares_ties:
            kernel.multiply(sums, &self.bends[0, 0], sums, self.n_groups)
        for m in range(self.n_groups * self.shares_ties):
            dying = 0
            for t in range(starts[m], starts[m + 1]):
                dying += own[t] * z[events[t]]
            spared = sums[m] * self.bends[1, m] - dying * self.bends[2, m]
            sums[m] = sums[m] * self.bends[0, m] - dying * self.bends[1, m]
            for t in range(starts[m], starts[m + 1]):
                out[events[t]] += own[t] * spared
        self.sets.sum_sets(True, sums, out)

    cdef double conjugate_gap(self, int start, int count, double scale) noexcept nogil:
        """Each term's divergence is at most chi^2, as its probabilities move to the events.

        An event's share of them becomes w / (d v), from own * (1 - f) / denominator.
        """
        cdef double total = 0, rarity, weight
        cdef Py_ssize_t m, t
        if self.n_terms == self.n_groups:
            for t in range(self.n_terms):
                total += self.v[t] * (self.denominators[t] / self.own[t] - 1)
        for m in range(self.n_groups * (self.n_terms > self.n_groups)):
            rarity, weight = 0, self.v[self.starts[m]] * (self.starts[m + 1] - self.starts[m])
            for t in range(self.starts[m], self.starts[m + 1]):
                rarity += (self.event_weights[t] / weight) ** 2 / self.own[t]
            for t in range(self.starts[m], self.starts[m + 1]):
                total += self.v[t] * (rarity * self.denominators[t] / (1 - self.f[t]) - 1)
        return (1 - scale) * (1 - scale) * total if scale != 1 else 0  # the total may be infinite

    cdef double projection_gap(self, const double* move) except -1 nogil:
        """Each term's probabilities p become p + 2 q (move - its mean under q), for the frozen q.

        If eta has drifted over a range D since, then q <= exp(D) p. So no p turns negative
        while 2 exp(D) range(move) <= 1, and chi^2 is at most 4 exp(D) move @ H @ move. Rows whose
        change is below rounding are left out of both ranges.
        """
        cdef double[2] lowest = [INFINITY, INFINITY], highest = [-INFINITY, -INFINITY], values
        cdef double exposure
        cdef int i, k
        for i in range(self.n):
            exposure = max(self.curvature[i], self.deaths[i] - self.residual[i])
            if exposure * (1 + fabs(move[i])) > rounding_of(self.weights[i], 0, 0):
                values[0], values[1] = move[i], self.eta[i] - self.frozen_eta[i]
                for k in range(2):
                    lowest[k], highest[k] = min(lowest[k], values[k]), max(highest[k], values[k])
        cdef double growth = exp(max(highest[1] - lowest[1], 0))
        if not 2 * growth * (highest[0] - lowest[0]) <= 1:
            return INFINITY
        self.reserve(&self.trial, self.n * sizeof(double))
        self.weigh(0, 0, move, self.trial)
        return 4 * growth * max(kernel.dot(move, self.trial, self.n), 0)
