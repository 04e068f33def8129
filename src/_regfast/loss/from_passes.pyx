"""A loss whose rows are elsewhere, so that each evaluation is a call to Python."""

import numpy as np

from _regfast.base.table cimport Side
from _regfast.loss.loss cimport Loss
from _regfast.penalty.working_set cimport Coordinate

PROBED_SCALE = 0.999  # each pass measures the Fenchel-Young gap at this multiple of the residual


cdef class PassLoss(Loss):
    """A *point* has a value for every coordinate, with the intercepts last. `rows` has:

    - `gradient(point)`: the value, the negative gradients, `Family.sides` and the gap at
      `PROBED_SCALE`;
    - `hessian(point)`: the whole matrix;
    - `projected_gap(point, the Hessian's point, move)`;
    - `gradient_cost` and `hessian_cost`, in rough nanoseconds.
    """

    cdef object rows, point, frozen_point
    cdef const double[::1] neg_grads
    cdef const double[:, ::1] frozen, sides
    cdef double probed_scale, probed_gap, cost_of_gradient, cost_of_hessian

    def __init__(self, double n_rows, int n_features, int n_outputs, rows):
        super().__init__(n_rows, n_features, n_outputs, False)
        self.rows, self.probed_scale = rows, PROBED_SCALE
        self.cost_of_gradient, self.cost_of_hessian = rows.gradient_cost, rows.hessian_cost

    cdef int admit(self, int start) except -1 nogil:
        """Nothing is screened, so every coordinate joins before a solution is remembered."""
        cdef Coordinate* coord
        cdef int i
        for i in range(start, self.working.size):
            coord = self.working.coords + i
            coord.neg_grad = self.neg_grads[coord.index]
        return 0

    cdef int evaluate(self) except -1 nogil:
        cdef int i
        with gil:
            self.point = np.zeros((self.n_features + 1) * self.n_outputs)
            for i in range(self.working.size):
                self.point[self.working.coords[i].index] += self.working.coords[i].coef
            self.value, self.neg_grads, self.sides, self.probed_gap = self.rows.gradient(self.point)
        return self.admit(0)

    cdef int freeze(self) except -1 nogil:
        with gil:
            self.frozen, self.frozen_point = self.rows.hessian(self.point), self.point
            self.peak_curvature = np.diagonal(self.frozen).max()
        return 0

    cdef int hessian_rows(self, int start, double* out, Py_ssize_t ld) except -1 nogil:
        cdef const Coordinate* coords = self.working.coords
        cdef int i, k
        for i in range(self.working.size):
            for k in range(start if i < start else 0, self.working.size):
                out[i * ld + k] = self.frozen[coords[i].index, coords[k].index]
        return 0

    cdef double dual_excess(self, double scale, double enough) except? -1 nogil:
        """The gap is convex in the scale, 0 at 1, and at most the loss at 0."""
        if scale >= self.probed_scale:
            return self.probed_gap * (1 - scale) / (1 - self.probed_scale)
        return self.probed_gap + (1 - scale / self.probed_scale) * self.value

    cdef Side side(self, double sign) noexcept nogil:
        return Side(self.sides[<int> (sign < 0), 0], self.sides[<int> (sign < 0), 1])

    cdef double projection_gap(self, const double* moves) except -1 nogil:
        cdef int i
        with gil:
            move = np.zeros_like(self.point)
            for i in range(self.working.size):
                move[self.working.coords[i].index] += moves[i]
            return self.rows.projected_gap(self.point, self.frozen_point, move)

    cdef double evaluation_cost(self) noexcept nogil:
        return self.cost_of_gradient

    cdef double hessian_cost(self) noexcept nogil:
        return self.cost_of_hessian
