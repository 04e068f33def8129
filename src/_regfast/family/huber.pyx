"""Losses whose slope is bounded: Huber's, and the pinball loss of a quantile."""

from libc.math cimport fabs

from _regfast.base.kernels cimport kernel
from _regfast.family.family cimport ROW_BY_ROW, RUN, Family, Structure

# Where the loss is straight, the model gets this share of the curvature that would majorise it.
# With none, a column whose rows are all out there would take an infinite step.
cdef double DAMPING = 0.03
cdef double LEAST_DAMPING = 1e-7
cdef double DAMPING_RATE = 100  # times eta's mean move, over the length of the curved stretch


cdef class Huber(Family):
    """loss = max over lower <= t <= upper of t e - width t^2 / 2, for the error e = y - eta.

    The best t is the residual. Huber's own loss has a width of 1 and the limits -delta and delta.
    """

    def __init__(self, y, weights, double lower, double upper):
        super().__init__(y, weights)
        self.lower, self.upper, self.width, self.damping = lower, upper, 1, DAMPING
        self.zeros(&self.earlier, self.n * sizeof(double))

    cdef Structure structure(self) noexcept nogil:
        return ROW_BY_ROW

    cdef double loss(self, int start, int count, double* eta, double* residual) noexcept nogil:
        cdef double[RUN] rest
        cdef const double* weights = &self.weights[start]
        cdef const double* y = &self.y[0, start]
        cdef double t, lower = self.lower, upper = self.upper, width = self.width
        cdef int i
        for i in range(count):
            t = min(max((y[i] - eta[i]) * (1 / width), lower), upper)
            residual[i], rest[i] = weights[i] * t, y[i] - eta[i] - width * t / 2
        return kernel.dot(residual, rest, count)

    cdef void curve(self, int start, int count) noexcept nogil:
        cdef const double* weights = &self.weights[start]
        cdef const double* y = &self.y[0, start]
        cdef const double* eta = self.eta + start
        cdef double* curvature = self.curvature + start
        cdef double free, t, lower = self.lower, upper = self.upper, steepest = 1 / self.width
        cdef double damping = self.damping
        cdef int i
        for i in range(count):
            free = (y[i] - eta[i]) * steepest
            t = min(max(free, lower), upper)
            curvature[i] = weights[i] * steepest * (1 if t == free else damping * t / free)

    cdef void freeze(self) noexcept nogil:
        """Damps by less as eta settles, since the last digits and their proof need true steps."""
        cdef double moved = 0
        cdef int i
        for i in range(self.n):
            moved += self.weights[i] * fabs(self.eta[i] - self.earlier[i])
            self.earlier[i] = self.eta[i]
        moved /= self.width * (self.upper - self.lower)
        self.damping = min(max(DAMPING_RATE * moved, LEAST_DAMPING), DAMPING)
        Family.freeze(self)
        self.damping = DAMPING  # for a batch, which calls `curve` itself

    cdef double conjugate_gap(self, int start, int count, double scale) noexcept nogil:
        cdef double error, t, total = 0
        cdef int i
        for i in range(start, start + count):
            error = self.y[0, i] - self.eta[i]
            t = min(max(error / self.width, self.lower), self.upper)
            total += self.weights[i] * t * (error - self.width * t * (1 + scale) / 2)
        return (1 - scale) * total


cdef class Pinball(Huber):
    """max(q e, (q - 1) e) for e = targets - eta, which the solver sees through the minorant

        max over q - 1 <= t <= q of t e - width (t - multiplier)^2 / 2.

    Up to a constant that is Huber's loss of y = targets + width * multipliers.
    """

    def __init__(self, y, weights, double q, multipliers):
        shifted = y.copy()
        super().__init__(shifted, weights, q - 1, q)
        self.targets, self.shifted, self.multipliers = y[0], shifted[0], multipliers
        self.kinked = True
        self.smooth(1)

    cdef void smooth(self, double width) noexcept nogil:
        """About the present multipliers."""
        cdef int i
        self.width = width
        for i in range(self.n):
            self.shifted[i] = self.targets[i] + width * self.multipliers[i]

    cdef void take_residuals(self) noexcept nogil:
        """Makes those of the last evaluation the multipliers."""
        cdef int i
        for i in range(self.n):
            self.multipliers[i] = min(
                max((self.shifted[i] - self.eta[i]) / self.width, self.lower), self.upper
            )

    cdef double exact_loss(self, double* excess) noexcept nogil:
        """The pinball loss at the last evaluation. Sets its `excess` over the minorant."""
        cdef double error, slope, t, move, total = 0, above = 0
        cdef int i
        for i in range(self.n):
            error = self.targets[i] - self.eta[i]
            slope = self.upper if error > 0 else self.lower
            t = min(max(self.multipliers[i] + error / self.width, self.lower), self.upper)
            move = t - self.multipliers[i]
            total += self.weights[i] * slope * error
            above += self.weights[i] * (fabs((slope - t) * error) + self.width * move * move / 2)
        excess[0] = above
        return total
