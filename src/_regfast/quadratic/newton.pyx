"""Newton finishing: minimises the model over the active set that coordinate descent has found.

The method is preconditioned conjugate gradients with a projected search. With a fresh Cholesky
factor its first step is the Newton step; with an old one, or none, it takes more steps.
"""

from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memmove

from _regfast.base.kernels cimport kernel
from _regfast.base.memory cimport spacing
from _regfast.penalty cimport elastic_net as net
from _regfast.penalty.working_set cimport Coordinate
from _regfast.quadratic.costs cimport factor_cost
from _regfast.quadratic.hessian cimport add, read
from _regfast.quadratic.refresh cimport is_due

cdef enum:
    MOST_STEPS = 200  # on one active set, before the sweeps have another turn
    MOST_RESTARTS = 10  # of those, for a step that must be exact

# Negative gradients from true residuals are this close to orthogonal to any exact dependence among
# columns.
cdef double RESIDUAL_ROUNDING = 2e-15


cdef class Newton(Owner):
    """The vectors have one entry for each coordinate of the `active`."""

    def __init__(self, QuadraticModel model, Factor factor):
        self.model, self.working, self.penalty = model, model.working, model.penalty
        self.factor = factor

    cdef int list_active(self, double strongest) except -1 nogil:
        """Lists the active coordinates whose penalty has at most this strength."""
        cdef Py_ssize_t ld = spacing(self.working.size)
        cdef const Coordinate* block
        cdef int i, count = 0
        cdef bint wanted = False
        self.reserve(&self.members, ld * sizeof(int))
        self.reserve(&self.crossings, ld * sizeof(Crossing))
        self.reserve(&self.slopes, 6 * ld * sizeof(double))
        self.residual, self.previous = self.slopes + ld, self.slopes + 2 * ld
        self.scaled, self.direction = self.slopes + 3 * ld, self.slopes + 4 * ld
        self.bent = self.slopes + 5 * ld
        for i in range(self.working.size):
            block = self.working.coords + i
            if block.width:
                wanted = net.is_active(self.penalty, block) & (
                    self.penalty.alpha * net.strength(block) <= strongest
                )
            self.members[count] = i
            count += wanted
        self.active, self.whole_set = Indices(self.members, count), strongest == INFINITY
        return 0

    cdef void park(self, int member) noexcept nogil:
        """Takes a block off the list. It is nearly zero, and would cut each further step short."""
        cdef int width = self.working.coords[self.members[member]].width
        self.active.count -= width
        memmove(self.members + member, self.members + member + width,
                (self.active.count - member) * sizeof(int))

    cdef double measure(self, bint follows_step) except -1 nogil:
        """Sets `residual` to the model's negative gradient on the active set; returns its peak.

        After a step that keeps the active set of a quadratic penalty, no product with H is needed.
        """
        cdef const Coordinate* coord
        cdef double largest = 0, squares = 0
        cdef int k
        if follows_step:
            kernel.axpy(-self.time, self.bent, self.residual, self.active.count)
        else:
            self.model.settle()
            self.model.hessian.read_all(self.active, self.model.image, self.residual)
        for k in range(self.active.count):
            coord = self.working.coords + self.members[k]
            if coord.width:
                net.slope(self.penalty, coord, self.slopes + k)
            if not follows_step:
                self.residual[k] = coord.neg_grad - self.residual[k] - self.slopes[k]
            if net.is_pinned(self.penalty, coord):
                self.residual[k] = 0
            largest = max(largest, fabs(self.residual[k]))
            squares += (coord.coef * coord.curvature) ** 2
        self.rounding = 1e-16 * (1 + sqrt(squares))  # the terms' errors are independent
        return largest

    cdef int polish(self, double accuracy, double strongest, double reduction) except -1 nogil:
        """Steps until the active gradient is within `accuracy`, or has shrunk by `reduction`.

        Returns the number of steps, and sets `gain` to the fall of the model.
        """
        cdef bint factored = self.model.can_factor()
        cdef int steps = 0, on_this_set = 0, n_left
        cdef double fall_rate
        self.list_active(strongest)
        self.gain, self.last_rho, self.cut_short = 0, 0, False
        cdef double largest = self.measure(False)
        accuracy = max(accuracy, reduction * largest)
        while largest > accuracy and self.model.steps_left > 0 and on_this_set < MOST_STEPS:
            self.precondition(factored, on_this_set > 0)
            fall_rate = self.turn()
            if fall_rate == 0:  # a singular factor magnifies rounding until it hides the gradient
                largest = largest if factored else 0
                factored, self.last_rho = False, 0
                continue
            on_this_set, steps = on_this_set + 1, steps + 1
            self.model.count_step()
            n_left = self.search(fall_rate)
            if self.cut_short and not factored:
                break
            if n_left:
                self.list_active(strongest)
            elif self.cut_short:
                self.park(self.short_member)
            if n_left or self.cut_short:
                self.cut_short = False
                self.last_rho, on_this_set = 0, 0 if factored else on_this_set
            largest = self.measure(not (n_left or self.penalty.curved))
        self.converged = largest <= accuracy
        return steps

    cdef int precondition(self, bint factored, bint again) except -1 nogil:
        """Sets `scaled` to the residual over the factor, or else over the diagonal."""
        cdef double size = self.active.count
        cdef const Coordinate* coord
        cdef int k
        self.solved = factored and self.whole_set
        if not factored:
            for k in range(self.active.count):
                coord = self.working.coords + self.members[k]
                self.scaled[k] = self.residual[k] / (
                    coord.curvature * coord.relative
                    + net.ridge_curvature(self.penalty.alpha, coord)
                )
            return 0
        if not self.whole_set:  # the caller has seated it
            return self.factor.solve(self.active, self.residual, self.scaled)
        if again:  # a fresh factor would have needed no further step
            self.refresh.current += 0.1 * size * (size + self.working.size) + 20 * size
            if is_due(&self.refresh, factor_cost(size, True)):
                self.factor.clear()
                self.refresh, self.last_rho = RefreshRule(0, 0, 0), 0
        if self.last_rho == 0:
            self.factor.cover(self.active)
        return self.factor.solve(self.active, self.residual, self.scaled)

    cdef double turn(self) noexcept nogil:
        """Sets `direction` by Polak and Ribiere's rule, which also serves a curved penalty.

        Returns the rate at which the model falls along it, or 0 if rounding could explain that.
        """
        cdef int k, count = self.active.count
        cdef double rho = kernel.dot(self.residual, self.scaled, count), carry = 0, length = 0
        if self.last_rho > 0:
            carry = max(0, rho - kernel.dot(self.previous, self.scaled, count)) / self.last_rho
            if rho + carry * kernel.dot(self.residual, self.direction, count) <= 0:
                carry = 0
        for k in range(count if self.penalty.pins else 0):
            self.scaled[k] *= not net.is_pinned(self.penalty, self.working.coords + self.members[k])
        for k in range(count):
            self.direction[k] = self.scaled[k] + (carry * self.direction[k] if carry else 0)
            length += fabs(self.direction[k])
        memcpy(self.previous, self.residual, count * sizeof(double))
        self.last_rho, self.carry = rho, carry
        cdef double fall_rate = kernel.dot(self.residual, self.direction, count)
        return fall_rate if fall_rate > self.rounding * length else 0

    cdef double curvature(self) except -1 nogil:
        """Of the model along the direction. Sets the direction's `image`, and `bent`."""
        cdef const Coordinate* coord
        cdef double size = 0
        cdef int k
        self.reserve(&self.image, self.model.hessian.length * sizeof(double))
        if self.solved and self.model.is_direct() and self.active.count > 0.6 * self.working.size:
            self.image_from_solution()
        else:
            self.model.hessian.image_of(self.active, self.direction, self.image)
        self.model.hessian.read_all(self.active, self.image, self.bent)
        for k in range(self.active.count):
            coord = self.working.coords + self.members[k]
            size += coord.curvature * self.direction[k] * self.direction[k]
            if coord.width:
                net.bend(self.penalty, coord, self.direction + k, self.bent + k)
        # Along a flat direction the curvature is only rounding, of about this size.
        return max(kernel.dot(self.direction, self.bent, self.active.count), 1e-15 * size)

    cdef int image_from_solution(self) except -1 nogil:
        """On active rows, (H + padding) @ scaled = residual, so only the others need a product."""
        cdef const Coordinate* coords = self.working.coords
        cdef int i, k
        for k in range(self.active.count):
            i = self.members[k]
            self.image[i] = self.residual[k] - coords[i].padding * self.scaled[k] + (
                self.carry * self.image[i] if self.carry else 0
            )
        return self.model.hessian.complete_image(self.active, self.direction, self.image)

    cdef int list_crossings(self, double horizon) noexcept nogil:
        cdef const Coordinate* block
        cdef Crossing* crossing
        cdef int k, count = 0
        for k in range(self.active.count):
            block, crossing = self.working.coords + self.members[k], self.crossings + count
            if block.width:
                crossing.member = k
                crossing.time = net.room(
                    self.penalty, block, self.direction + k, horizon, &crossing.edge
                )
                count += crossing.time <= horizon
        return count

    cdef int search(self, double fall_rate) except -1 nogil:
        """Follows the direction to the first minimum, leaving each coordinate at the edge it meets.

        The model falls at the rate `fall_rate`, which itself falls at the rate `curvature`.
        Returns the number of coordinates left at an edge.
        """
        cdef double curvature = self.curvature(), horizon = fall_rate / curvature, stride
        cdef int k, first, n_left = 0, n_crossings = self.list_crossings(horizon)
        cdef bint meets_edge
        cdef Coordinate* coord
        self.time = 0
        while fall_rate > 0 and curvature > 0:
            first = 0
            for k in range(1, n_crossings):
                first = k if self.crossings[k].time < self.crossings[first].time else first
            stride = min(fall_rate / curvature, horizon - self.time)
            meets_edge = n_crossings and self.crossings[first].time - self.time <= stride
            if meets_edge:
                stride = self.crossings[first].time - self.time
                coord = self.working.coords + self.members[self.crossings[first].member]
                self.short_member = self.crossings[first].member
                self.cut_short = coord.custom  # only a sweep can zero a block
            kernel.axpy(stride, self.image, self.model.image, self.model.hessian.length)
            self.gain += stride * (fall_rate - stride * curvature / 2)
            self.time, fall_rate = self.time + stride, fall_rate - stride * curvature
            if self.cut_short or not meets_edge:
                break
            self.leave(self.crossings[first], &fall_rate, &curvature)
            n_crossings, n_left = n_crossings - 1, n_left + 1
            self.crossings[first] = self.crossings[n_crossings]
        for k in range(self.active.count):
            coord = self.working.coords + self.members[k]
            coord.coef = net.clip(
                coord.coef + self.time * self.direction[k], coord.lower, coord.upper
            )
        return n_left

    cdef void leave(self, Crossing crossing, double* fall_rate, double* curvature) noexcept nogil:
        """Takes a coordinate that has reached its edge out of the direction."""
        cdef int k = crossing.member, i = self.members[k]
        cdef Coordinate* coord = self.working.coords + i
        cdef double move = self.direction[k]
        cdef double stiffness = net.ridge_curvature(self.penalty.alpha, coord)
        cdef double bent = self.bent[k], residual = self.residual[k] - self.time * bent
        if not self.model.hessian.is_bound():  # allow for the coordinates that have left before
            bent = read(self.model.hessian, i, self.image) + stiffness * move
            residual = coord.neg_grad - read(self.model.hessian, i, self.model.image)
            residual -= self.slopes[k] + stiffness * move * self.time
        fall_rate[0] -= move * residual
        curvature[0] += move * (move * (coord.curvature + stiffness) - 2 * bent)
        add(self.model.hessian, i, -move, self.image)
        coord.coef, self.direction[k] = crossing.edge, 0

    cdef double decrement(self, double strongest, double floor) except -1 nogil:
        """g @ solve(H, g) over the active coordinates whose penalty has at most this strength.

        It is exact with a factor, and otherwise an estimate. The model must be anchored at the
        coefficients. A g below `floor` cannot be reduced.
        """
        self.list_active(strongest)
        cdef double rounding = floor if self.model.hessian.loss.rounding else RESIDUAL_ROUNDING
        self.free_gradient = self.measure(False)
        if self.free_gradient <= rounding:
            self.free_gradient = 0
            return 0
        self.precondition(False, False)
        cdef double diagonal = kernel.dot(self.residual, self.scaled, self.active.count)
        if self.active.count == 1:
            return diagonal
        if not self.model.can_factor():
            return self.free_step(strongest, floor, 1e-3)
        self.list_active(INFINITY)
        self.factor.cover(self.active)
        self.list_active(strongest)
        self.measure(False)
        return max(diagonal, self.factor.decrement(self.active, self.residual, rounding))

    cdef double free_step(self, double strongest, double floor, double reduction) except -1 nogil:
        """Finds the Newton step d on those coordinates, without taking it, and returns d @ H @ d.

        The model's `moves` get d. With a `reduction` of 0, H d = g holds to `floor`, or else the
        result is infinite.
        """
        cdef long long steps_left = self.model.steps_left
        cdef double gain = 0
        cdef int i, _restart
        if self.model.can_factor():
            self.list_active(INFINITY)
            self.factor.cover(self.active)
        self.list_active(strongest)
        cdef int count = self.active.count
        for _restart in range(1 if reduction else MOST_RESTARTS):
            self.model.steps_left = MOST_STEPS
            self.polish(floor, strongest, reduction)
            gain += self.gain
            if self.converged:
                break
        self.model.steps_left = steps_left
        for i in range(self.working.size):
            self.model.moves[i] = self.working.coords[i].coef - self.model.anchors[i]
            self.working.coords[i].coef = self.model.anchors[i]
        self.model.anchor()
        return 2 * gain if reduction or self.converged and self.active.count == count else INFINITY
