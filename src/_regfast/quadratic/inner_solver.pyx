"""Minimises the model on the working set.

With a Cholesky factor, sweeps only admit coordinates and Newton steps do the rest. Otherwise
extrapolated sweeps do the work, and conjugate gradients step in when they stall.
"""

from libc.math cimport INFINITY
from libc.string cimport memcpy

from _regfast.base.team cimport Team
from _regfast.penalty cimport elastic_net as net
from _regfast.penalty.penalty cimport Penalty
from _regfast.penalty.working_set cimport Coordinate
from _regfast.quadratic.anderson cimport MIX_EVERY, RARE
from _regfast.quadratic.class_hessian cimport ClassFactors, ClassHessian
from _regfast.quadratic.factor cimport Factor
from _regfast.quadratic.hessian cimport Hessian, read
from _regfast.quadratic.refresh cimport RefreshRule, end_use

cdef enum:
    PATIENCE = 100  # sweeps before conjugate gradients get a turn
    OPENING = 3  # the same, once sweeps have proved slower than a factor

cdef double FLOAT32_REDUCTION = 1e-5  # the most that float32 sweeps can shrink the first move by
cdef double GRAM_REDUCTION = 0.03  # a factor on `reduction`, where sweeps cost less than a pass
cdef double MOST_DAMPING = 1.6  # a factor on the curvature, which makes each move fall short
cdef double CALLS_DAMPING = 1.25  # variants are linked only with their neighbours
cdef double DAMPING_RATE = 0.05  # added to the damping for each unit of the common factor
cdef double REGROWTH = 1.3  # of the working set, before that factor is measured again


cdef class InnerSolver(Owner):
    """`form` may force the "gram" or the "implicit" Hessian."""

    def __init__(self, Loss loss, Penalty penalty, Team team, str form, int most_stored):
        self.loss, self.working = loss, loss.working
        cdef bint splits = loss.design is not None and not loss.design.sparse and (
            loss.family.probs != NULL and penalty.plain
        )
        hessian = ClassHessian(loss, team, most_stored) if splits else Hessian(loss, team)
        self.model = QuadraticModel(hessian, penalty)
        self.newton = Newton(self.model, (ClassFactors if splits else Factor)(hessian, penalty))
        self.anderson = Anderson()
        self.costs = Costs(self.model, form in ("auto", "lanes"), most_stored)
        self.model.hessian.stored = not (self.costs.can_be_implicit and form == "implicit")
        self.smooth = penalty.is_smooth()
        if self.smooth:  # there will be no sweeps
            self.model.hessian.float32 = None

    cdef int extend(self, int start) except -1 nogil:
        """Takes in new coordinates, whose negative gradients are set, and anchors the model."""
        if self.model.hessian.stored and self.costs.should_drop_gram():
            return self.switch(False)
        self.model.hessian.extend(start)
        return self.model.anchor()

    cdef int renew(self) except -1 nogil:
        """Takes the Hessian at the last evaluation."""
        self.loss.freeze()
        self.newton.factor.clear()
        return self.extend(0)

    cdef int keep(self, const int* kept, int count) except -1 nogil:
        """Drops all other coordinates, which must be zero."""
        if self.model.is_direct():
            self.newton.list_active(INFINITY)
            self.newton.factor.cover(self.newton.active)
        else:
            self.newton.factor.clear()
        self.model.hessian.keep(kept, count)
        self.working.keep(kept, count)
        self.newton.factor.renumber()
        self.loss.retire()
        return self.model.anchor()

    cdef void finish_penalty(self, long long steps) noexcept nogil:
        end_use(&self.newton.refresh)
        self.costs.count_penalty(steps)

    cdef int switch(self, bint stored) except -1 nogil:
        """The coordinates' negative gradients must be those at their coefficients."""
        self.model.hessian.stored, self.costs.regret = stored, 0
        self.newton.factor.clear()
        self.newton.refresh = RefreshRule(0, 0, 0)
        self.model.hessian.extend(0)
        return self.model.anchor()

    cdef int minimise(self, double accuracy, double reduction) except -1 nogil:
        """Returns whether no block would move by more than `accuracy`, in units of the gradient.

        Without a factor it is enough that the moves have shrunk by the share `reduction`.
        """
        cdef Coordinate* coords = self.working.coords
        cdef int i, steps
        if not self.model.hessian.stored and self.costs.should_build_gram():
            self.costs.commit_to_gram()
            for i in range(self.working.size):
                coords[i].neg_grad -= read(self.model.hessian, i, self.model.image)
            self.switch(True)
        if self.model.is_direct():
            return self.admit_and_polish(accuracy)
        if self.model.hessian.sparse_gram is not None:
            reduction *= GRAM_REDUCTION
        elif self.model.hessian.float32 is not None:
            reduction = max(reduction, self.model.hessian.float32.reduction)
        # Sweeps on a mere bound can only find the active set; conjugate gradients then do the work.
        cdef bint by_class = self.model.hessian.by_class
        cdef bint by_gradients = self.smooth or by_class or self.model.hessian.is_bound()
        if not by_gradients and self.accelerated_sweeps(&accuracy, reduction):
            return True
        if by_gradients and not self.smooth:
            self.sort_blocks()
            self.model.sweep(self.inactive if by_class else self.everyone, 1, accuracy / 8)
        steps = self.newton.polish(accuracy, INFINITY, reduction if by_gradients else 0)
        self.costs.count_sweeps(steps)
        return by_gradients and self.newton.converged

    cdef int sort_blocks(self) except -1 nogil:
        """Lists the first coordinates of the blocks: those `inactive`, then those `active`.

        Rare columns of sparse data converge slowest and cost least, so the active ones are listed
        twice.
        """
        cdef const Coordinate* block
        cdef int i, size = self.working.size, n_off = 0, n_on = 0, n_rare = 0
        cdef bint active
        self.reserve(&self.heads, (4 * size + 1) * sizeof(int))
        cdef int* on = self.heads + 2 * size
        for i in range(size):
            block = self.working.coords + i
            if block.width:
                active, self.heads[n_off], on[n_on] = net.is_active(self.model.penalty, block), i, i
                n_on, n_off = n_on + active, n_off + (not active)
        for i in range(n_on if self.model.hessian.reads_rows() else 0):
            on[n_on + n_rare] = on[i]
            n_rare += self.model.hessian.footprints[on[i]].column.count <= RARE
        memcpy(self.heads + n_off, on, (n_on + n_rare) * sizeof(int))
        self.everyone = Indices(self.heads, n_off + n_on + n_rare)
        self.inactive = Indices(self.heads, n_off)
        self.active = Indices(self.heads + n_off, n_on + n_rare)
        return 0

    cdef int admit_and_polish(self, double accuracy) except -1 nogil:
        cdef double move
        cdef int turn
        if self.costs.is_crowded():
            self.newton.polish(accuracy, INFINITY, 0)
        for turn in range(PATIENCE):
            self.sort_blocks()
            move = self.model.sweep(self.inactive, 1, accuracy / 8)
            if turn and move <= accuracy:
                return True
            if not self.newton.polish(accuracy, INFINITY, 0) and move <= accuracy:
                return True
            if self.model.steps_left <= 0:
                return False
        self.sort_blocks()
        self.model.sweep(self.everyone, 1, accuracy / 8)
        return False

    cdef double choose_damping(self) except -1 nogil:
        """Extrapolated sweeps on columns with a common factor converge faster if moves fall short.

        Sparse columns are mostly positive, so the curvature along all ones measures that factor.
        """
        cdef int i, size = self.working.size
        cdef double diagonal = 0
        if not self.model.hessian.reads_rows() or self.model.penalty.curved or not size:
            return 1
        if not self.model.hessian.footprints[0].column.rows:
            return CALLS_DAMPING if self.model.hessian.design.has_calls else MOST_DAMPING
        if size > REGROWTH * self.size_at_damping:
            self.reserve(&self.mixed, (size + self.model.hessian.length) * sizeof(double))
            self.reserve(&self.heads, size * sizeof(int))
            for i in range(size):
                self.heads[i], self.mixed[i] = i, 1
                diagonal += self.working.coords[i].curvature
            self.model.hessian.image_of(Indices(self.heads, size), self.mixed, self.mixed + size)
            self.common_factor = self.model.hessian.energy(self.mixed, self.mixed + size) / diagonal
            self.size_at_damping = size
        return min(1 + DAMPING_RATE * self.common_factor, MOST_DAMPING)

    cdef int accelerated_sweeps(self, double* accuracy, double reduction) except -1 nogil:
        """Returns whether they reached the accuracy, which `reduction` may loosen.

        Bertrand and Massias, "Anderson acceleration of coordinate descent", arXiv:2011.10065.
        """
        cdef int i, sweep, size = self.working.size, length = self.model.hessian.length
        cdef double move, damping = self.choose_damping()
        cdef const Coordinate* coords = self.working.coords
        cdef double* record
        cdef Indices blocks
        cdef bint whole
        self.anderson.restart(size, size + length)
        self.reserve(&self.mixed, size * sizeof(double))
        for sweep in range(OPENING if self.costs.prefers_newton() else PATIENCE):
            record = self.anderson.next_record()
            for i in range(size):
                record[i] = coords[i].coef
            whole = sweep < 2 or sweep % MIX_EVERY == 0  # few zeros ever move
            if sweep == 0:
                self.sort_blocks()
            blocks = self.everyone if whole else self.active
            move = self.model.sweep(blocks, damping, accuracy[0] / 8)
            if not whole and move <= accuracy[0]:
                move, whole = self.model.sweep(self.inactive, damping, accuracy[0] / 8), True
            if whole and move > accuracy[0]:
                self.sort_blocks()
            self.costs.count_sweeps(1)
            if sweep == 0:
                accuracy[0] = max(accuracy[0], max(reduction, FLOAT32_REDUCTION) * move)
            if move <= accuracy[0] or self.model.steps_left <= 0:
                return True
            for i in range(size):
                record[size + i] = coords[i].coef
                record[i] -= coords[i].coef
            memcpy(record + 2 * size, self.model.image, length * sizeof(double))
            if self.anderson.commit() and (sweep + 1) % MIX_EVERY == 0:
                self.try_mix(record + size)
        return False

    cdef void try_mix(self, const double* record) noexcept nogil:
        """Moves to Anderson's mix, and back to the record's coefficients and image if worse."""
        cdef int i, size = self.working.size, length = self.model.hessian.length
        cdef double before = self.model.value()
        self.anderson.mix(0, size, self.mixed)
        self.anderson.mix(size, length, self.model.image)
        self.model.land(self.mixed)
        if not self.model.value() <= before + 1e-15 * abs(before):
            for i in range(size):
                self.working.coords[i].coef = record[i]
            memcpy(self.model.image, record + size, length * sizeof(double))
