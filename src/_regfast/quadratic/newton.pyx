"""Newton finishing: minimises the model over the face that coordinate descent has found.

The method is preconditioned conjugate gradients with a projected search. With a fresh Cholesky
factor its first step is the Newton step; with an old one, or none, it takes more steps.
"""

from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy

from _regfast.base.kernels cimport kernel
from _regfast.base.memory cimport spacing
from _regfast.penalty cimport elastic_net as net
from _regfast.penalty.working_set cimport Slot
from _regfast.quadratic.hessian cimport add, read
from _regfast.quadratic.upkeep cimport is_due

cdef enum:
    MOST_STEPS = 200  # on one face, before the sweeps have another turn


cdef class Newton(Owner):
    def __init__(self, Model model, Factor factor):
        self.model, self.working, self.penalty = model, model.working, model.penalty
        self.factor = factor

    cdef bint can_factor(self) noexcept nogil:
        return self.model.hessian.stored and self.model.hessian.repeat == 1

    cdef int list_face(self, double strongest) except -1 nogil:
        """Lists the slots on the face whose penalty has at most this strength."""
        cdef Py_ssize_t ld = spacing(self.working.size)
        cdef const Slot* block
        cdef int i, count = 0
        cdef bint wanted = False
        self.reserve(&self.members, ld * sizeof(int))
        self.reserve(&self.crossings, ld * sizeof(Crossing))
        self.reserve(&self.vectors, 6 * ld * sizeof(double))
        self.slopes, self.residual, self.previous = self.vectors, self.vectors + ld, self.vectors + 2 * ld
        self.scaled, self.direction, self.bent = self.previous + ld, self.previous + 2 * ld, self.previous + 3 * ld
        for i in range(self.working.size):
            block = self.working.slots + i
            if block.width:
                wanted = net.on_face(self.penalty, block) & (
                    self.penalty.alpha * (block.l1 + block.l2) <= strongest
                )
            self.members[count] = i
            count += wanted
        self.face = Indices(self.members, count)
        return 0

    cdef double measure(self) noexcept nogil:
        """Sets `residual` to minus the model's gradient on the face, and gives its largest size."""
        cdef const Slot* block
        cdef double largest = 0
        cdef int i, k
        for k in range(self.face.count):
            i = self.members[k]
            block = self.working.slots + i
            if block.width:
                net.slope(self.penalty, block, self.slopes + k)
            self.residual[k] = (
                block.pull - read(self.model.hessian, i, self.model.image) - self.slopes[k]
            )
            largest = max(largest, fabs(self.residual[k]))
        return largest

    cdef int polish(self, double accuracy, double strongest) except -1 nogil:
        """Steps until the gradient on the face is within `accuracy`. Returns the steps taken."""
        cdef double rho, last_rho = 0, carry, descent, size
        cdef int k, steps = 0, on_this_face = 0
        cdef bint factored = self.can_factor() and strongest == INFINITY
        self.list_face(strongest)
        self.gain, self.cut_short = 0, False
        while self.model.steps_left > 0 and on_this_face < MOST_STEPS and self.measure() > accuracy:
            size = self.face.count
            if factored and on_this_face:  # a fresh factor would have needed no further step
                self.upkeep.current += 0.1 * size * (size + self.working.size) + 20 * size
                if is_due(&self.upkeep, size * size * (2 + 0.007 * size)):
                    self.factor.clear()
                    self.upkeep, last_rho = Upkeep(0, 0, 0), 0
            if factored and last_rho == 0:
                self.factor.cover(self.face)
            if factored:
                self.factor.solve(self.face, self.residual, self.scaled)
            else:
                self.precondition()
            rho = kernel.dot(self.residual, self.scaled, self.face.count)
            if not rho > 0:
                break
            # Polak and Ribiere's rule, which also serves a curved penalty.
            carry = 0
            if last_rho > 0:
                carry = max(0, rho - kernel.dot(self.previous, self.scaled, self.face.count))
                carry /= last_rho
                if rho + carry * kernel.dot(self.residual, self.direction, self.face.count) <= 0:
                    carry = 0
            for k in range(self.face.count):
                self.direction[k] = self.scaled[k] + (carry * self.direction[k] if carry else 0)
            memcpy(self.previous, self.residual, self.face.count * sizeof(double))
            descent = kernel.dot(self.residual, self.direction, self.face.count)
            if self.is_rounding(descent):
                break
            last_rho, on_this_face, steps = rho, on_this_face + 1, steps + 1
            self.model.count_step()
            if self.search(descent):
                self.list_face(strongest)
                last_rho = 0
                on_this_face = 0 if factored else on_this_face
            if self.cut_short:
                break
        return steps

    cdef bint is_rounding(self, double descent) noexcept nogil:
        """Whether the gradient's rounding explains the descent; on a singular face it would be
        followed without end."""
        cdef double length = 0, norm = 1
        cdef const Slot* slot
        cdef int k
        for k in range(self.face.count):
            length += fabs(self.direction[k])
            slot = self.working.slots + self.members[k]
            norm += fabs(slot.coef) * slot.curvature
        return descent <= 1e-16 * norm * length

    cdef int precondition(self) except -1 nogil:
        """Without a factor, divides by the diagonal."""
        cdef const Slot* slot
        cdef int k
        for k in range(self.face.count):
            slot = self.working.slots + self.members[k]
            self.scaled[k] = self.residual[k] / (slot.curvature + self.penalty.alpha * slot.l2)
        return 0

    cdef int list_crossings(self, double horizon) noexcept nogil:
        cdef const Slot* block
        cdef Crossing* crossing
        cdef int k, count = 0
        for k in range(self.face.count):
            block, crossing = self.working.slots + self.members[k], self.crossings + count
            if block.width:
                crossing.member = k
                crossing.time = net.room(self.penalty, block, self.direction + k, horizon, &crossing.edge)
                count += crossing.time <= horizon
        return count

    cdef int search(self, double descent) except -1 nogil:
        """Follows the direction to the first minimum, leaving each slot at the edge it meets.

        The model falls at the rate `descent`, which itself falls at the rate `curvature`.
        Returns the number of slots left at an edge.
        """
        cdef int length = self.model.hessian.length, k, i, first, n_left = 0
        cdef double time = 0, stride, move, pull, stiffness, size = 0
        cdef Crossing crossing
        cdef Slot* slot
        self.zeros(&self.image, length * sizeof(double))
        self.model.hessian.add_all(self.face, self.direction, self.image)
        for k in range(self.face.count):
            self.bent[k] = read(self.model.hessian, self.members[k], self.image)
        for k in range(self.face.count):
            slot = self.working.slots + self.members[k]
            size += slot.curvature * self.direction[k] * self.direction[k]
            if slot.width:
                net.bend(self.penalty, slot, self.direction + k, self.bent + k)
        # Along a flat direction the curvature is only rounding, of about this size.
        cdef double curvature = max(kernel.dot(self.direction, self.bent, self.face.count), 1e-15 * size)
        cdef double horizon = descent / curvature
        cdef int n_crossings = self.list_crossings(horizon)
        while descent > 0 and curvature > 0:
            first = 0
            for k in range(1, n_crossings):
                first = k if self.crossings[k].time < self.crossings[first].time else first
            stride = min(descent / curvature, horizon - time)
            crossing = self.crossings[first]
            if not n_crossings or crossing.time - time > stride:
                crossing.member = -1
            else:
                stride = crossing.time - time
                if self.working.slots[self.members[crossing.member]].custom:
                    self.cut_short, crossing.member = True, -1  # only a sweep can zero a block
            kernel.axpy(stride, self.image, self.model.image, length)
            self.gain += stride * (descent - stride * curvature / 2)
            time, descent = time + stride, descent - stride * curvature
            if crossing.member < 0:
                break
            n_crossings, n_left = n_crossings - 1, n_left + 1
            self.crossings[first] = self.crossings[n_crossings]
            k, i = crossing.member, self.members[crossing.member]
            slot, move = self.working.slots + i, self.direction[k]
            stiffness = self.penalty.alpha * slot.l2
            pull = slot.pull - read(self.model.hessian, i, self.model.image)
            descent -= move * (pull - self.slopes[k] - stiffness * move * time)
            curvature += move * (
                move * (slot.curvature - stiffness) - 2 * read(self.model.hessian, i, self.image)
            )
            add(self.model.hessian, i, -move, self.image)
            slot.coef, self.direction[k] = crossing.edge, 0
        for k in range(self.face.count):
            slot = self.working.slots + self.members[k]
            slot.coef = min(max(slot.coef + time * self.direction[k], slot.lower), slot.upper)
        return n_left

    cdef double decrement(self, double strongest, double floor) except -1 nogil:
        """g @ solve(H, g) over the slots on the face whose penalty has at most this strength.

        The model must be anchored at the coefficients. A g below `floor` is only rounding,
        which a singular H must not magnify.
        """
        cdef long steps_left = self.model.steps_left
        cdef int i
        self.list_face(strongest)
        if not self.face.count:
            return 0
        cdef double largest = self.measure()
        self.precondition()
        cdef double diagonal = kernel.dot(self.residual, self.scaled, self.face.count)
        if largest <= floor or self.face.count == 1:
            return diagonal
        if self.can_factor():
            self.list_face(INFINITY)
            self.factor.cover(self.face)
            self.list_face(strongest)
            self.measure()
            return max(diagonal, self.factor.decrement(self.face, self.residual, floor))
        self.model.steps_left = MOST_STEPS
        self.polish(max(floor, 1e-3 * largest), strongest)
        self.model.steps_left = steps_left
        for i in range(self.working.size):
            self.working.slots[i].coef = self.model.anchors[i]
        self.model.anchor()
        return 2 * self.gain
