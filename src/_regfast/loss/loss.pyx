"""What the solver asks of a loss."""

from libc.math cimport NAN

from _regfast.base.required cimport require


cdef class Loss(Owner):
    """A convex function of the standardised coefficients, seen through its working set.

    `value` is from the last evaluation. Negative gradients are wrong by at most `rounding` times
    one plus the L1 norm of the coefficients, and no diagonal entry of the Hessian exceeds
    `peak_curvature`. The outputs of a quadratic loss do not interact and share one Hessian, with a
    row for every `repeat` coordinates; a column's outputs must then be admitted together.
    """

    def __init__(self, double n_rows, int n_features, int n_outputs, bint quadratic):
        require(self, "admit", <void*> self.admit, <void*> Loss.admit)
        require(self, "evaluate", <void*> self.evaluate, <void*> Loss.evaluate)
        require(self, "hessian_rows", <void*> self.hessian_rows, <void*> Loss.hessian_rows)
        require(self, "evaluation_cost", <void*> self.evaluation_cost, <void*> Loss.evaluation_cost)
        require(self, "hessian_cost", <void*> self.hessian_cost, <void*> Loss.hessian_cost)
        if not quadratic:
            require(self, "freeze", <void*> self.freeze, <void*> Loss.freeze)
            require(self, "dual_excess", <void*> self.dual_excess, <void*> Loss.dual_excess)
            require(self, "side", <void*> self.side, <void*> Loss.side)
            require(self, "projection_gap", <void*> self.projection_gap,
                    <void*> Loss.projection_gap)
        self.n_features, self.n_outputs, self.quadratic = n_features, n_outputs, quadratic
        self.n_rows = n_rows
        self.repeat = n_outputs if quadratic else 1
        self.working = WorkingSet()
        self.peak_curvature, self.has_unit_columns = 1, True

    cdef int admit(self, int start) except -1 nogil:
        """Sets `neg_grad` and `past_neg_grad` for the coordinates from `start` on."""
        raise NotImplementedError

    cdef int retire(self) except -1 nogil:
        """Takes note that coordinates have left."""
        return 0

    cdef int evaluate(self) except -1 nogil:
        """Sets `value` and every coordinate's negative gradient, at the current coefficients."""
        raise NotImplementedError

    cdef double neg_grad(self, int index) noexcept nogil:
        """Of any coefficient, at the last evaluation, if the loss is screened without a design."""
        return NAN

    cdef int remember(self) except -1 nogil:
        """Keeps the last evaluation as the newest solution."""
        self.working.remember()
        return 0

    cdef int freeze(self) except -1 nogil:
        """Makes the Hessian the one at the last evaluation."""
        return 0

    cdef int hessian_rows(self, int start, double* out, Py_ssize_t ld) except -1 nogil:
        """Fills the rows and columns of the symmetric Hessian from `start` on."""
        raise NotImplementedError

    cdef int class_rows(self, int start, double* out, Py_ssize_t ld) except -1 nogil:
        """The same within each class: a row has an entry for each coordinate of its own output.

        Only a softmax loss on rows at hand needs this and the next.
        """
        raise NotImplementedError

    cdef int hessian_times(self, int count, const double* moves, double* out) except -1 nogil:
        """out = H @ moves, on the first `count` coordinates."""
        raise NotImplementedError

    cdef double dual_excess(self, double scale, double enough) except? -1 nogil:
        """The loss's part of the duality gap when the dual point is scale * residual.

        A bound on it will do if that is below `enough`. This is the value for squared error.
        """
        return (1 - scale) * (1 - scale) * self.value

    cdef Side side(self, double sign) noexcept nogil:
        """See `Family.side`. Squared error needs neither this nor the next."""
        return Side(NAN, NAN)

    cdef double projection_gap(self, const double* moves) except -1 nogil:
        """`Family.projection_gap`, for a move of each coordinate."""
        raise NotImplementedError

    cdef double evaluation_cost(self) noexcept nogil:
        """Rough nanoseconds for `evaluate`."""
        return NAN

    cdef double hessian_cost(self) noexcept nogil:
        """Rough nanoseconds for the whole Hessian."""
        return NAN
