"""Minimises the model on the working set.

With a Cholesky factor, sweeps only admit coordinates and Newton steps do the rest. Otherwise
extrapolated sweeps do the work, and conjugate gradients step in when they stall.
"""

from libc.math cimport INFINITY
from libc.string cimport memcpy

from _regfast.base.team cimport Team
from _regfast.penalty cimport elastic_net as net
from _regfast.penalty.penalty cimport Penalty
from _regfast.penalty.working_set cimport Slot
from _regfast.quadratic.anderson cimport MIX_EVERY, RARE
from _regfast.quadratic.factor cimport Factor
from _regfast.quadratic.hessian cimport Hessian, read
from _regfast.quadratic.upkeep cimport Upkeep, end_use

cdef enum:
    PATIENCE = 100  # sweeps before conjugate gradients get a turn

cdef double SINGLE_REDUCTION = 1e-5  # what sweeps in single precision can reach
cdef double MOST_DAMPING = 1.6


cdef class Descent(Owner):
    """`form` may force the "gram" or the "implicit" Hessian."""

    def __init__(self, Loss loss, Penalty penalty, Team team, str form, int most_stored):
        cdef int j = 0
        self.loss, self.working = loss, loss.working
        self.model = Model(Hessian(loss, team), penalty)
        self.newton = Newton(self.model, Factor(self.model.hessian, penalty))
        self.anderson = Anderson()
        self.costs = Costs(self.model, form in ("auto", "lanes"), most_stored)
        self.model.hessian.stored = not (self.costs.can_be_implicit and form == "implicit")
        while j < penalty.l1.shape[0] and not 0 < penalty.l1[j] < INFINITY:
            j += 1
        self.smooth = j == penalty.l1.shape[0] and not penalty.bounded
        if self.smooth:  # there will be no sweeps
            self.model.hessian.narrow = None

    cdef int extend(self, int start) except -1 nogil:
        """Takes in new slots, whose pulls are set, and anchors the model."""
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
        """Drops all other slots, which must be zero."""
        if self.model.is_direct():
            self.newton.list_face(INFINITY)
            self.newton.factor.cover(self.newton.face)
        else:
            self.newton.factor.clear()
        self.model.hessian.keep(kept, count)
        self.working.keep(kept, count)
        self.newton.factor.renumber()
        self.loss.retire()
        return self.model.anchor()

    cdef void finish_penalty(self, long long steps) noexcept nogil:
        end_use(&self.newton.upkeep)
        self.costs.count_penalty(steps)

    cdef int switch(self, bint stored) except -1 nogil:
        """The slots' pulls must be those at their coefficients."""
        self.model.hessian.stored, self.costs.regret = stored, 0
        self.newton.factor.clear()
        self.newton.upkeep = Upkeep(0, 0, 0)
        self.model.hessian.extend(0)
        return self.model.anchor()

    cdef int minimise(self, double accuracy, double reduction) except -1 nogil:
        """Returns whether no block would move by more than `accuracy`, in units of the pull.

        Without a factor it is enough that the moves have shrunk by the share `reduction`.
        """
        cdef Slot* slots = self.working.slots
        cdef int i, steps
        if not self.model.hessian.stored and self.costs.should_build_gram():
            self.costs.commit_to_gram()
            for i in range(self.working.size):
                slots[i].pull -= read(self.model.hessian, i, self.model.image)
            self.switch(True)
        if self.model.is_direct():
            return self.admit_and_polish(accuracy)
        # Sweeps on a mere bound can only find the face; conjugate gradients then do the work.
        cdef bint by_gradients = self.smooth or self.model.hessian.is_bound()
        if not by_gradients and self.accelerated_sweeps(&accuracy, reduction):
            return True
        if by_gradients and not self.smooth:
            self.sort_blocks()
            self.model.sweep(self.everyone, 1, accuracy / 8)
        steps = self.newton.polish(accuracy, INFINITY, reduction if by_gradients else 0)
        self.costs.count_sweeps(steps)
        return by_gradients and self.newton.converged

    cdef int sort_blocks(self) except -1 nogil:
        """Lists the first slots of the blocks: those `off_face`, then those `on_face`.

        Rare columns of sparse data converge slowest and cost least, so those on the face are listed
        twice.
        """
        cdef const Slot* block
        cdef int i, size = self.working.size, n_off = 0, n_on = 0, n_rare = 0
        cdef bint on_face
        self.reserve(&self.heads, (4 * size + 1) * sizeof(int))
        cdef int* on = self.heads + 2 * size
        for i in range(size):
            block = self.working.slots + i
            if block.width:
                on_face, self.heads[n_off], on[n_on] = net.on_face(self.model.penalty, block), i, i
                n_on, n_off = n_on + on_face, n_off + (not on_face)
        for i in range(0 if self.model.hessian.stored else n_on):
            on[n_on + n_rare] = on[i]
            n_rare += self.model.hessian.footprints[on[i]].column.count <= RARE
        memcpy(self.heads + n_off, on, (n_on + n_rare) * sizeof(int))
        self.everyone = Indices(self.heads, n_off + n_on + n_rare)
        self.off_face = Indices(self.heads, n_off)
        self.on_face = Indices(self.heads + n_off, n_on + n_rare)
        return 0

    cdef int admit_and_polish(self, double accuracy) except -1 nogil:
        cdef double move
        cdef int turn
        if self.costs.is_crowded():
            self.newton.polish(accuracy, INFINITY, 0)
        for turn in range(PATIENCE):
            self.sort_blocks()
            move = self.model.sweep(self.off_face, 1, accuracy / 8)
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
        if self.model.hessian.stored or self.model.penalty.curved or not size:
            return 1
        if not self.model.hessian.footprints[0].column.rows:
            return MOST_DAMPING
        if size > 1.3 * self.size_at_damping:
            self.reserve(&self.mixed, (size + self.model.hessian.length) * sizeof(double))
            self.reserve(&self.heads, size * sizeof(int))
            for i in range(size):
                self.heads[i], self.mixed[i] = i, 1
                diagonal += self.working.slots[i].curvature
            self.model.hessian.image_of(Indices(self.heads, size), self.mixed, self.mixed + size)
            self.common_factor = self.model.hessian.energy(self.mixed, self.mixed + size) / diagonal
            self.size_at_damping = size
        return min(1 + 0.05 * self.common_factor, MOST_DAMPING)

    cdef int accelerated_sweeps(self, double* accuracy, double reduction) except -1 nogil:
        """Returns whether they reached the accuracy, which `reduction` may loosen."""
        cdef int i, sweep, size = self.working.size, length = self.model.hessian.length
        cdef double move, damping = self.choose_damping()
        cdef const Slot* slots = self.working.slots
        cdef double* record
        cdef Indices blocks
        cdef bint whole
        self.anderson.restart(size, size + length)
        self.reserve(&self.mixed, size * sizeof(double))
        for sweep in range(PATIENCE):
            record = self.anderson.next_record()
            for i in range(size):
                record[i] = slots[i].coef
            whole = sweep < 2 or sweep % MIX_EVERY == 0  # few zeros ever move
            if sweep == 0:
                self.sort_blocks()
            blocks = self.everyone if whole else self.on_face
            move = self.model.sweep(blocks, damping, accuracy[0] / 8)
            if not whole and move <= accuracy[0]:
                move, whole = self.model.sweep(self.off_face, damping, accuracy[0] / 8), True
            if whole and move > accuracy[0]:
                self.sort_blocks()
            self.costs.count_sweeps(1)
            if sweep == 0:
                accuracy[0] = max(accuracy[0], max(reduction, SINGLE_REDUCTION) * move)
            if move <= accuracy[0] or self.model.steps_left <= 0:
                return True
            for i in range(size):
                record[size + i] = slots[i].coef
                record[i] -= slots[i].coef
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
                self.working.slots[i].coef = record[i]
            memcpy(self.model.image, record + size, length * sizeof(double))
