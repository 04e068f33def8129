"""Minimises the model, and holds the cost model that chooses between its two Hessians.

With the Gram matrix, sweeps only admit coordinates and Newton steps do the rest. Without it,
extrapolated sweeps do the work, and conjugate gradients step in when they stall. Costs are rough
nanoseconds; they are counted, not clocked, so the same input always takes the same route.
"""

from libc.math cimport INFINITY
from libc.string cimport memcpy

from _regfast.base.team cimport Team
from _regfast.loss.from_data cimport DataLoss
from _regfast.penalty.penalty cimport Penalty
from _regfast.penalty.working_set cimport Slot
from _regfast.quadratic.hessian cimport Hessian, read
from _regfast.quadratic.factor cimport Factor
from _regfast.quadratic.model cimport ALL, OFF_FACE, ON_FACE, Visit
from _regfast.quadratic.upkeep cimport Upkeep, end_use

cdef enum:
    PATIENCE = 40  # sweeps before conjugate gradients get a turn
    MIX_EVERY = 4  # sweeps between two extrapolations
    CROWDED = 8  # steps a penalty, from which many columns compete to enter

# Sweeps that are extrapolated converge faster on correlated columns if each move falls short.
cdef double DAMPING = 1.4


cdef class Descent(Owner):
    """`form` is "gram", "implicit" or "auto"; no Gram matrix has more than `most_stored` rows."""

    def __init__(self, Loss loss, Penalty penalty, Team team, str form, int most_stored):
        self.loss, self.working, self.most_stored = loss, loss.working, most_stored
        self.model = Model(Hessian(loss, team), penalty)
        self.newton = Newton(self.model, Factor(self.model.hessian, penalty))
        self.anderson = Anderson()
        self.can_be_implicit = isinstance(loss, DataLoss)
        self.can_switch = form == "auto" and self.can_be_implicit and (<DataLoss> loss).design.packs_freely
        self.stored = self.model.hessian.stored = not (self.can_be_implicit and form == "implicit")
        self.usual_sweeps = 12
        self.smooth = not penalty.bounded
        for j in range(penalty.l1.shape[0]):
            if 0 < penalty.l1[j] < INFINITY:
                self.smooth = False
                break

    cdef int extend(self, int start) except -1 nogil:
        """Takes in new slots, whose pulls are set, and anchors the model."""
        if self.stored and self.can_be_implicit and (
            self.working.size // self.loss.repeat > self.most_stored
            or self.can_switch and self.stored_cost() > 2 * self.usual_sweeps * self.sweep_cost()
        ):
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
        if self.is_direct():
            self.newton.list_face(INFINITY)
            self.newton.factor.cover(self.newton.face)
        else:
            self.newton.factor.clear()
        self.model.hessian.keep(kept, count)
        self.working.keep(kept, count)
        self.newton.factor.renumber()
        self.loss.retire()
        return self.model.anchor()

    cdef int switch(self, bint stored) except -1 nogil:
        """The slots' pulls must be those at their coefficients."""
        self.stored = self.model.hessian.stored = stored
        self.regret = 0
        self.newton.factor.clear()
        self.newton.upkeep = Upkeep(0, 0, 0)
        self.model.hessian.extend(0)
        return self.model.anchor()

    # The cost model

    cdef bint is_direct(self) noexcept nogil:
        """Whether Newton steps do most of the work. A curved penalty would outdate each factor."""
        return self.newton.can_factor() and not self.model.penalty.curved

    cdef double sweep_cost(self) noexcept nogil:
        if not self.can_be_implicit:
            return 0
        return self.working.size * (10 + 2 * self.model.hessian.design.read_cost())

    cdef double stored_cost(self) noexcept nogil:
        """Of one penalty: a few products and solves, and a share of rebuilding the Hessian."""
        cdef double size = self.working.size
        cdef double share = 0.05 if self.loss.quadratic else 0.2
        if self.model.penalty.curved:
            return self.usual_sweeps * size * (15 + 0.15 * size / self.loss.repeat) + share * self.loss.hessian_cost()
        return size * size * (0.4 + 0.004 * share * size) + share * self.loss.hessian_cost()

    cdef double renewal_cost(self) noexcept nogil:
        cdef double size = self.working.size
        if self.stored:
            return self.loss.hessian_cost() + size * size * (2 + 0.007 * size * self.is_direct())
        return self.sweep_cost()

    cdef double solve_cost(self) noexcept nogil:
        cdef double size = self.working.size
        return size * (100 + 0.3 * size) if self.stored else 3 * self.sweep_cost()

    cdef int finish_penalty(self, long steps) except -1 nogil:
        """Does the books for one penalty of the path."""
        end_use(&self.newton.upkeep)
        if not self.is_direct():
            self.usual_sweeps += (self.sweeps - self.usual_sweeps) / 3
            self.regret = max(0, self.regret - self.stored_cost())
        self.sweeps = 0
        self.usual_steps += (steps - self.usual_steps) / 4
        return 0

    # Minimising

    cdef int minimise(self, double accuracy, double reduction) except -1 nogil:
        """Stops once no block would move by more than `accuracy`, in units of the pull.

        Sweeps may also stop once their moves have shrunk by the factor `reduction`.
        """
        cdef double move
        cdef int steps, rounds = 0
        if not self.stored and self.can_switch and self.working.size // self.loss.repeat <= self.most_stored and (
            self.regret > self.loss.hessian_cost() + 3 * self.stored_cost()
        ):
            self.usual_sweeps = max(self.usual_sweeps, self.sweeps)
            self.settle_pulls()
            self.switch(True)
        if not self.is_direct():
            if not self.smooth and self.accelerated_sweeps(&accuracy, reduction):
                return True
            if self.smooth and reduction:
                self.newton.list_face(INFINITY)
                accuracy = max(accuracy, reduction * self.newton.measure())
            steps = self.newton.polish(accuracy, INFINITY)
            self.sweeps += steps
            self.regret += steps * self.sweep_cost()
            return self.smooth and (not steps or self.newton.measure() <= accuracy)
        if self.usual_steps > CROWDED:  # then a sweep from a rough start admits many by mistake
            self.newton.polish(accuracy, INFINITY)
        while self.model.steps_left > 0:
            move = self.model.sweep(OFF_FACE, 1, accuracy / 8)
            if rounds and move <= accuracy or not self.newton.polish(accuracy, INFINITY) and move <= accuracy:
                return True
            rounds += 1
            if rounds > PATIENCE:
                self.model.sweep(ALL, 1, accuracy / 8)
                break
        return False

    cdef int settle_pulls(self) except -1 nogil:
        """Makes the slots' pulls the model's at the current coefficients."""
        cdef Slot* slots = self.working.slots
        cdef int i
        for i in range(self.working.size):
            slots[i].pull -= read(self.model.hessian, i, self.model.image)
        return 0

    cdef int accelerated_sweeps(self, double* accuracy, double reduction) except -1 nogil:
        """Returns whether they reached the accuracy. A mix is kept only if it lowers the model."""
        cdef int i, sweep, size = self.working.size, length = self.model.hessian.length
        cdef Slot* slots = self.working.slots
        cdef double* record
        cdef double move, before, damping = 1 if self.model.penalty.curved else DAMPING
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
            self.sweeps += 1
            self.regret += self.sweep_cost()
            if sweep == 0:
                accuracy[0] = max(accuracy[0], reduction * move)
            if move <= accuracy[0] or self.model.steps_left <= 0:
                return True
            for i in range(size):
                record[size + i] = slots[i].coef
                record[i] -= slots[i].coef
            memcpy(record + 2 * size, self.model.image, length * sizeof(double))
            if self.anderson.commit() and (sweep + 1) % MIX_EVERY == 0:
                before = self.model.value()
                self.anderson.mix(0, size, self.mixed)
                self.anderson.mix(size, length, self.model.image)
                self.model.land(self.mixed)
                if not self.model.value() <= before * (1 + 1e-15 * (1 if before > 0 else -1)):
                    for i in range(size):
                        slots[i].coef = record[size + i]
                    memcpy(self.model.image, record + 2 * size, length * sizeof(double))
        return False
