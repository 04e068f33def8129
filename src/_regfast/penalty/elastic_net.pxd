# The penalty on one block of the working set, as the solver calls it.
#
# A lone coefficient takes P(b) = alpha * (l1 |b| + l2 b^2 / 2) within its bounds, inlined here.
# A `custom` block takes the `Penalty` method of the same name.
# A *pull* is minus the gradient of the loss. A *face* is a region where the penalty is smooth.

from libc.math cimport INFINITY, copysign, fabs

from _regfast.penalty.penalty cimport Penalty
from _regfast.penalty.working_set cimport Slot


cdef inline double clip(double x, double lower, double upper) noexcept nogil:
    return min(max(x, lower), upper)


cdef inline double shrink(double x, double by) noexcept nogil:
    return x - clip(x, -by, by)


cdef inline double value(Penalty penalty, const Slot* block) noexcept nogil:
    if block.custom:
        return penalty.value(block)
    return penalty.alpha * fabs(block.coef) * (block.l1 + block.l2 * fabs(block.coef) / 2)


cdef inline double entry(Penalty penalty, const Slot* block) noexcept nogil:
    """The alpha below which the block leaves the point nearest zero."""
    cdef double force = 0
    if block.custom:
        return penalty.entry(block)
    if block.pull > 0 and 0 <= block.coef < block.upper:
        force = block.pull
    if block.pull < 0 and block.lower < block.coef <= 0:
        force = -block.pull
    return force / (block.l1 + block.l2 * fabs(block.coef)) if block.l1 > 0 else 0


cdef inline double lone_prox(
    double alpha, const Slot* slot, double pull, double damping, double* out
) noexcept nogil:
    """Sets `out` to the model's minimum over this slot, with its curvature times `damping`.

    Returns the size of that move, in units of the pull. For a block, `Penalty.prox` does the same.
    """
    cdef double curvature = damping * slot.curvature, stiffness = curvature + alpha * slot.l2
    cdef double free = shrink(pull + curvature * slot.coef, alpha * slot.l1)
    out[0] = clip(free * (1 / stiffness), slot.lower, slot.upper)
    return stiffness * fabs(out[0] - slot.coef)


cdef inline double violation(
    Penalty penalty, const Slot* block, double* spare, double* out
) noexcept nogil:
    """The same from the slots' own pulls: how far the block is from optimal."""
    cdef int k
    if not block.custom:
        return lone_prox(penalty.alpha, block, block.pull, 1, out)
    for k in range(block.width):
        spare[k] = block[k].pull
    return penalty.prox(block, spare, 1, out)


cdef inline bint on_face(Penalty penalty, const Slot* block) noexcept nogil:
    """Whether the penalty is smooth here, so that a Newton step may move the block."""
    if block.custom:
        return penalty.on_face(block)
    return (block.lower < block.coef < block.upper) & (
        (block.coef != 0) | (penalty.alpha * block.l1 == 0)
    )


cdef inline void confine(Penalty penalty, const Slot* block, double* guess) noexcept nogil:
    """Moves a guess back to the closure of the block's current face."""
    if block.custom:
        penalty.confine(block, guess)
    elif not on_face(penalty, block):
        guess[0] = block.coef
    else:
        guess[0] = 0 if guess[0] * block.coef < 0 and block.l1 > 0 else guess[0]
        guess[0] = clip(guess[0], block.lower, block.upper)


cdef inline void slope(Penalty penalty, const Slot* block, double* out) noexcept nogil:
    """out = the penalty's gradient, on a face."""
    if block.custom:
        penalty.slope(block, out)
    else:
        out[0] = penalty.alpha * (copysign(block.l1, block.coef) + block.l2 * block.coef)


cdef inline void bend(
    Penalty penalty, const Slot* block, const double* direction, double* out
) noexcept nogil:
    """out += the penalty's Hessian @ direction, on a face."""
    if block.custom:
        penalty.bend(block, direction, out)
    else:
        out[0] += penalty.alpha * block.l2 * direction[0]


cdef inline double room(
    Penalty penalty, const Slot* block, const double* direction, double horizon, double* edge
) noexcept nogil:
    """How many times `direction` the block can move before its face ends, at `edge`.

    Past the horizon, any larger number will do.
    """
    if block.custom:
        return penalty.room(block, direction)
    cdef double end = block.coef + horizon * direction[0]
    if (end * block.coef > 0) & (block.lower < end) & (end < block.upper) or direction[0] == 0:
        return INFINITY
    edge[0] = block.upper if direction[0] > 0 else block.lower
    if direction[0] * block.coef < 0 and penalty.alpha * block.l1 > 0:
        edge[0] = clip(0, block.lower, block.upper)
    return (edge[0] - block.coef) / direction[0]


cdef inline double dual_scale(Penalty penalty, const Slot* block, double slack) noexcept nogil:
    """The largest factor up to 1 that keeps pull +- slack within the penalty's own slope."""
    if block.custom:
        return penalty.dual_scale(block, slack)
    cdef double limit = penalty.alpha * (block.l1 + block.l2 * fabs(block.coef))
    cdef double force = max(block.pull + slack if block.coef < block.upper else 0,
                            slack - block.pull if block.coef > block.lower else 0)
    return limit / force * (1 - 1e-15) if force > limit else 1


cdef inline double young_gap(const Slot* slot, double l1, double l2, double pull) noexcept nogil:
    """P(b) + P*(pull) - pull * b, where the conjugate P* attains its supremum at `best`."""
    cdef double excess = shrink(pull, l1), b = slot.coef, best = 0
    if excess != 0:
        best = excess / l2 if l2 > 0 else copysign(INFINITY, excess)
    best = clip(best, slot.lower, slot.upper)
    if fabs(best) == INFINITY:
        return INFINITY
    return (best - b) * (pull - l2 * (best + b) / 2) - l1 * (fabs(best) - fabs(b))


cdef inline double gap(
    Penalty penalty, const Slot* block, double scale, double slack
) noexcept nogil:
    """The block's part of the duality gap, at worst over scale * (pull +- slack)."""
    if block.custom:
        return penalty.gap(block, scale, slack)
    cdef double l1 = penalty.alpha * block.l1, l2 = penalty.alpha * block.l2
    cdef double size = fabs(block.coef)
    if scale * (fabs(block.pull) + slack) <= l1 and block.lower <= 0 <= block.upper:  # P* is 0
        return size * (l1 + l2 * size / 2 + scale * slack) - scale * block.pull * block.coef
    cdef double above = young_gap(block, l1, l2, scale * (block.pull + slack))
    if slack == 0:
        return above
    return max(above, young_gap(block, l1, l2, scale * (block.pull - slack)))
