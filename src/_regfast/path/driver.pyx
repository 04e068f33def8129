"""The one path driver: warm starts, growth of the working set, and when to stop."""

from libc.math cimport INFINITY, sqrt

from _regfast.base.memory cimport Owner
from _regfast.base.team cimport Team
from _regfast.loss.from_data cimport DataLoss
from _regfast.loss.loss cimport Loss
from _regfast.path.certificate cimport Certificate
from _regfast.path.record cimport Record
from _regfast.path.screening cimport Screen
from _regfast.path.stepper cimport Stepper
from _regfast.penalty cimport elastic_net as net
from _regfast.penalty.penalty cimport Penalty, block_of, member_of, width_of
from _regfast.penalty.working_set cimport Slot, WorkingSet
from _regfast.quadratic.descent cimport Descent

cdef enum:
    FEWEST_ADMITTED = 16  # the working set at most doubles at a time, or grows by this many
    MOST_STALLS = 6
    MOST_WAYPOINTS = 40

cdef double LONGEST_STRIDE = 0.5  # the smallest ratio of two successive penalties
cdef double LOOKAHEAD = 0.3  # how fast a pressure is expected to rise while alpha falls
cdef double IDLE = 0.92  # a zero whose pressure is below this share of alpha may be dropped
cdef double WAYPOINT_TOL = 1e-4
cdef double SEPARATED = 1e-4  # an unpenalised loss below this share of the null has no minimum


cdef class PathSolver(Owner):
    """Solves loss + penalty at falling values of alpha, each to a gap of tol * `null_loss`.

    Coordinates past the loss's features are intercepts. After `start`, `alpha_max` is the
    smallest alpha at which no penalised coefficient has moved.
    """

    cdef Loss loss
    cdef Penalty penalty
    cdef WorkingSet working
    cdef Screen screen
    cdef Descent descent
    cdef Stepper stepper
    cdef Certificate certificate
    cdef Record record
    cdef double tol, leniency, gap_unit, watch
    cdef long max_iter
    cdef int* listed
    cdef readonly double null_loss, alpha_max

    def __init__(self, Loss loss, Penalty penalty, Team team, *, double tol, long max_iter,
                 int most_stored, str form):
        cdef DataLoss data = loss if isinstance(loss, DataLoss) else None
        self.loss, self.penalty, self.working = loss, penalty, loss.working
        self.tol, self.max_iter, self.leniency, self.gap_unit = tol, max_iter, 1, 1
        if data is not None and data.screened:
            self.screen = Screen(data.design, data.family, penalty)
        self.descent = Descent(loss, penalty, team, form, most_stored)
        self.stepper = Stepper(self.descent)
        self.certificate = Certificate(loss, self.descent.newton, self.screen)
        self.record = Record()
        with nogil:
            self.start()

    def solve(self, const double[::1] alphas, int max_nonzero):
        """Goes on down these penalties, and stops before a model with too many columns."""
        cdef double gap
        cdef int k, count = alphas.shape[0]
        with nogil:
            for k in range(count):
                self.approach(alphas[k])
                gap = self.fit(alphas[k], alphas[min(k + 1, count - 1)], self.tol)
                if self.n_used() > max_nonzero:
                    break
                self.keep(gap)

    def refit(self, const double[:, ::1] solutions):
        """Solves without a penalty on the support of each row, a value for every coordinate.

        Stops before a support on which the classes or events are separated.
        """
        cdef int first_intercept = self.loss.n_features * self.loss.n_outputs, k, i
        cdef double gap
        cdef Slot* slot
        with nogil:
            for k in range(solutions.shape[0]):
                for i in range(self.working.size):
                    slot = self.working.slots + i
                    slot.coef = solutions[k, slot.coordinate]
                    self.penalty.describe(slot)
                    if slot.coef == 0 and slot.coordinate < first_intercept:
                        slot.lower = slot.upper = 0
                gap = self.converge_unpenalised(self.tol)
                if not self.loss.quadratic and not (
                    gap <= self.tol * self.gap_unit and self.loss.value > SEPARATED * self.null_loss
                ):
                    break
                self.keep(gap)

    cdef int keep(self, double gap) except -1 nogil:
        self.descent.model.team.n_solved += 1
        return self.record.add(self.working, gap / self.gap_unit, self.loss.value,
                               self.max_iter - self.descent.model.steps_left)

    def solutions(self):
        """Columns, coefficients, intercepts, gaps, losses and steps of all penalties so far."""
        return self.record.arrays(self.loss.n_features, self.loss.n_outputs)

    cdef int start(self) except -1 nogil:
        """Fits the intercepts, then the unpenalised columns, then finds `alpha_max`."""
        cdef int block, i, count = 0, n_blocks = self.penalty.n_blocks
        cdef int first_intercept = self.loss.n_features * self.loss.n_outputs
        cdef Slot* slot
        self.reserve(&self.listed, n_blocks * sizeof(int))
        self.loss.evaluate()
        self.stepper.renew()
        while n_blocks and member_of(self.penalty, n_blocks - 1, 0) >= first_intercept:
            n_blocks -= 1
            self.listed[count] = n_blocks
            count += 1
        self.fit_unpenalised(count)
        self.null_loss = self.loss.value
        self.gap_unit = self.null_loss if self.null_loss > 1e-20 else 1
        self.fit_unpenalised(self.list_blocks(n_blocks, True))
        for i in range(self.working.size):
            self.penalty.describe(self.working.slots + i)
        if self.screen is None:
            self.admit(self.listed, self.list_blocks(n_blocks, False))
        self.alpha_max = self.largest_entry()
        while self.screen is not None:
            self.scan(self.alpha_max, self.alpha_max)
            self.alpha_max = self.largest_entry()
            if not (self.screen.n_chosen and 0 < self.alpha_max < self.screen.outside):
                break
        self.penalty.alpha = self.alpha_max
        self.certificate.measure()
        return 0

    cdef int list_blocks(self, int n_blocks, bint needed_at_once) noexcept nogil:
        """Lists the blocks of one kind, with the unpenalised ones first."""
        cdef int block, j, count = 0
        cdef bint penalised
        for penalised in range(2):
            for block in range(n_blocks):
                j = member_of(self.penalty, block, 0)
                if (
                    (self.penalty.l1[j] + self.penalty.l2[j] > 0) == penalised
                    and self.penalty.l1[j] < INFINITY
                    and self.penalty.needed_at_once(block) == needed_at_once
                ):
                    self.listed[count] = block
                    count += 1
        return count

    cdef int fit_unpenalised(self, int count) except -1 nogil:
        """Admits the listed blocks, and fits those without a penalty while the others are pinned."""
        cdef Slot* slot
        cdef int i
        if not count:
            return 0
        self.admit(self.listed, count)
        for i in range(self.working.size):
            slot = self.working.slots + i
            if slot.l1 + slot.l2 > 0:
                slot.lower = slot.upper = slot.coef
        self.converge_unpenalised(1e-24)
        return 0

    cdef double converge_unpenalised(self, double tol) except -1 nogil:
        """Starts afresh from the slots' coefficients."""
        self.loss.evaluate()
        self.descent.model.anchor()
        return self.converge(0, -1, tol)

    cdef double largest_entry(self) noexcept nogil:
        """A pull that is only rounding, as after an exact fit, does not count."""
        cdef double entry, largest = 0, rounding = 1e-13 * (1 + self.working.norm())
        cdef int i
        for i in range(self.working.size):
            if self.working.slots[i].width:
                entry = net.entry(self.penalty, self.working.slots + i)
                largest = max(largest, entry if entry * self.working.slots[i].l1 > rounding else 0)
        return largest

    cdef int admit(self, const int* blocks, int count) except -1 nogil:
        cdef int k, m, start = self.working.size
        cdef Slot* slots
        for k in range(count):
            slots = self.working.grow(width_of(self.penalty, blocks[k]))
            for m in range(slots.width):
                slots[m].coordinate = member_of(self.penalty, blocks[k], m)
                slots[m].output = slots[m].coordinate % self.loss.n_outputs
                self.penalty.describe(slots + m)
        if count:
            self.loss.admit(start)
            self.descent.extend(start)
        return 0

    cdef int scan(self, double watch, double proof) except -1 nogil:
        """Admits the blocks that screening asks for."""
        cdef int k
        self.screen.scan(watch, proof, max(FEWEST_ADMITTED, self.working.size // max(self.working.widest, 1)))
        for k in range(self.screen.n_chosen):
            self.screen.enter(self.screen.chosen[k])
        return self.admit(self.screen.chosen, self.screen.n_chosen)

    cdef int drop_idle(self) except -1 nogil:
        """Drops the zeros that are far from entering, once they are a fair part of the set."""
        cdef const Slot* block
        cdef int i, count = 0
        cdef bint idle = False
        self.reserve(&self.listed, self.working.size * sizeof(int))
        for i in range(self.working.size):
            block = self.working.slots + i
            idle = self.is_idle(block) if block.width else idle
            self.listed[count] = i
            count += not idle
        if self.working.size - count <= FEWEST_ADMITTED + count // 8:
            return 0
        for i in range(self.working.size):
            block = self.working.slots + i
            if block.width and self.is_idle(block):
                self.screen.leave(block_of(self.penalty, block.coordinate))
        return self.descent.keep(self.listed, count)

    cdef bint is_idle(self, const Slot* block) noexcept nogil:
        cdef int k
        for k in range(block.width):
            if block[k].coef != 0 or block[k].past_coef[1] != 0 or block[k].past_coef[2] != 0:
                return False
        return block.l1 > 0 and net.entry(self.penalty, block) < IDLE * self.watch

    cdef int n_used(self) noexcept nogil:
        """The non-zero coefficients other than intercepts."""
        cdef int i, count = 0, first_intercept = self.loss.n_features * self.loss.n_outputs
        for i in range(self.working.size):
            count += self.working.slots[i].coef != 0 and self.working.slots[i].coordinate < first_intercept
        return count

    cdef int approach(self, double alpha) except -1 nogil:
        """Comes near a distant penalty by way of rough solutions, which keeps the support small."""
        cdef double waypoint = min(self.penalty.alpha, self.alpha_max) * LONGEST_STRIDE
        cdef int _k
        for _k in range(MOST_WAYPOINTS if alpha > 0 else 0):
            if waypoint <= alpha * 1.2:
                break
            self.fit(waypoint, waypoint, max(self.tol, WAYPOINT_TOL))
            waypoint *= LONGEST_STRIDE
        return 0

    cdef double fit(self, double alpha, double following, double tol) except -1 nogil:
        """Solves at alpha, and admits the blocks that the following penalty will likely need."""
        cdef double stride = min(alpha - following, 0.12 * alpha)
        cdef double watch = min(alpha - (1 + (LOOKAHEAD if self.descent.stored else 1)) * stride, 0.99 * alpha)
        cdef double gap = self.converge(alpha, watch if self.screen is not None else -1, tol)
        self.watch = watch
        self.stepper.finish(self.max_iter - self.descent.model.steps_left)
        if self.screen is not None:
            self.drop_idle()
        return gap

    cdef double converge(self, double alpha, double watch, double tol) except -1 nogil:
        """Steps until the gap is within tol, and returns it. A negative `watch` skips screening."""
        cdef double target = tol * self.gap_unit, gap, best = INFINITY, least = INFINITY, allowed, wanted, accuracy, reached, shortfall
        cdef int stalls = 0, size
        cdef bint minimised
        self.descent.model.steps_left = self.max_iter
        self.stepper.begin(alpha)
        if self.working.n_past == 0:
            self.certificate.measure()
        while True:
            allowed = self.allowed_violation(tol)
            wanted = target / (0.01 + self.certificate.norm) / 2
            accuracy = min(allowed / 2, wanted * self.leniency)
            if self.descent.is_direct():  # more digits cost less there than another evaluation
                accuracy = min(allowed / 2, wanted) * (1 if self.loss.quadratic else 0.05)
            accuracy = max(accuracy * 0.03 ** stalls, self.certificate.floor / 4)
            minimised = self.stepper.step(accuracy)
            self.certificate.measure()
            size = self.working.size
            if not self.descent.is_direct() and minimised and watch >= 0:
                reached = accuracy if self.loss.quadratic else max(accuracy, self.certificate.violation)
                self.calibrate(self.certificate.gap(False, target / 100) / target, reached / wanted)
            if watch >= 0:
                self.scan(watch, 0.999 * alpha)
                if self.working.size > size:
                    self.certificate.measure()
            gap = self.certificate.gap(watch >= 0, target)
            shortfall = max(gap / target, self.certificate.violation / allowed)
            if shortfall <= 1:
                return gap
            if self.working.size > size:
                best = least = INFINITY
            if shortfall < 0.9 * best or 4 * self.certificate.floor < self.certificate.violation < 0.9 * least:
                stalls = 0
            elif minimised or self.descent.is_direct():
                stalls += 1
            best, least = min(best, shortfall), min(least, self.certificate.violation)
            if stalls > MOST_STALLS * (1 if self.loss.quadratic or self.certificate.violation < 1e3 * self.certificate.floor else 10) or self.descent.model.steps_left <= 0:
                return gap

    cdef double allowed_violation(self, double tol) noexcept nogil:
        """A small gap alone would allow a poor fit of small or correlated coefficients.

        So the optimality conditions must hold too, and more strictly where that is cheap.
        """
        cdef double scale = self.certificate.slope or INFINITY, share = sqrt(tol)
        if not self.descent.is_direct():
            scale = max(scale, self.certificate.typical_move)
        elif self.loss.quadratic:
            share = min(tol, 1e-6)
        return max(share * scale, 4 * self.certificate.floor)

    cdef void calibrate(self, double overshoot, double used) noexcept nogil:
        """Learns how small the sweeps' moves must be for the gap to come out just within tol."""
        cdef double change = sqrt(0.4 / max(overshoot, 1e-9))
        if self.loss.quadratic or overshoot < 10:
            self.leniency = used * min(max(change, 0.1), 1.5 if overshoot > 0.01 else 8)
