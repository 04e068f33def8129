"""Minimises the model on the working set.

With a Cholesky factor, sweeps only admit coordinates and Newton steps do the rest. Otherwise
extrapolated sweeps do the work, and conjugate gradients step in when they stall.
"""

from libc.math cimport INFINITY
from libc.string cimport memcpy

from _regfast.base.team cimport Team
from _regfast.penalty.penalty cimport Penalty
from _regfast.penalty.working_set cimport Slot
from _regfast.quadratic.factor cimport Factor
from _regfast.quadratic.hessian cimport Hessian, read
from _regfast.quadratic.model cimport ALL, OFF_FACE, ON_FACE, Visit
from _regfast.quadratic.upkeep cimport Upkeep, end_use

cdef enum:
    PATIENCE = 40  # sweeps before conjugate gradients get a turn
    MIX_EVERY = 4  # sweeps between two extrapolations

# Sweeps that are extrapolated converge faster on correlated columns if each move falls short.
cdef double DAMPING = 1.4


cdef class Descent(Owner):
    """`form` is "auto", or forces the "gram" or the "implicit" Hessian."""

    def __init__(self, Loss loss, Penalty penalty, Team team, str form, int most_stored):
        cdef int j = 0
        self.loss, self.working = loss, loss.working
        self.model = Model(Hessian(loss, team), penalty)
        self.newton = Newton(self.model, Factor(self.model.hessian, penalty))
        self.anderson = Anderson()
        self.costs = Costs(self.model, form == "auto", most_stored)
        self.model.hessian.stored = not (self.costs.can_be_implicit and form == "implicit")
        while j < penalty.l1.shape[0] and not 0 < penalty.l1[j] < INFINITY:
            j += 1
        self.smooth = j == penalty.l1.shape[0] and not penalty.bounded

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

    cdef void finish_penalty(self, long steps) noexcept nogil:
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
            self.costs.usual_sweeps = max(self.costs.usual_sweeps, self.costs.sweeps)
            for i in range(self.working.size):
                slots[i].pull -= read(self.model.hessian, i, self.model.image)
            self.switch(True)
        if self.model.is_direct():
            return self.admit_and_polish(accuracy)
        if not self.smooth and self.accelerated_sweeps(&accuracy, reduction):
            return True
        steps = self.newton.polish(accuracy, INFINITY, reduction if self.smooth else 0)
        self.costs.count_sweeps(steps)
        return self.smooth and self.newton.converged

    cdef int admit_and_polish(self, double accuracy) except -1 nogil:
        cdef double move
        cdef int turn
        if self.costs.is_crowded():
            self.newton.polish(accuracy, INFINITY, 0)
        for turn in range(PATIENCE):
            move = self.model.sweep(OFF_FACE, 1, accuracy / 8)
            if turn and move <= accuracy:
                return True
            if not self.newton.polish(accuracy, INFINITY, 0) and move <= accuracy:
                return True
            if self.model.steps_left <= 0:
                return False
        self.model.sweep(ALL, 1, accuracy / 8)
        return False

    cdef int accelerated_sweeps(self, double* accuracy, double reduction) except -1 nogil:
        """Returns whether they reached the accuracy, which `reduction` may loosen."""
        cdef int i, sweep, size = self.working.size, length = self.model.hessian.length
        cdef double move, damping = 1 if self.model.penalty.curved else DAMPING
        cdef const Slot* slots = self.working.slots
        cdef double* record
        cdef Visit which
        self.anderson.restart(size, size + length)
        self.reserve(&self.mixed, size * sizeof(double))
        for sweep in range(PATIENCE):
            record = self.anderson.next_record()
            for i in range(size):
                record[i] = slots[i].coef
            which = ON_FACE if sweep > 1 and sweep % MIX_EVERY else ALL  # few zeros ever move
            move = self.model.sweep(which, damping, accuracy[0] / 8)
            if which != ALL and move <= accuracy[0]:
                move = self.model.sweep(OFF_FACE, damping, accuracy[0] / 8)
            self.costs.count_sweeps(1)
            if sweep == 0:
                accuracy[0] = max(accuracy[0], reduction * move)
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
