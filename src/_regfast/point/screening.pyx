"""The screening rule: proves that blocks outside the working set are zero, mostly unread.

A block's *entry penalty* is the alpha below which it would leave zero: |z @ r| / l1 for one column.
Each block carries a bound on it. When the residual becomes r' = a r + e with a > 0,

    |z @ r'| <= a |z @ r| + min(||e / sqrt(w)||, mean|z| * max|e / w|),

so all bounds move by one multiply-add. Only a block whose bound passes the threshold is estimated
again: coarsely, then finely, and if it is still in doubt it joins the working set.

Like the rules of Ndiaye, Fercoq, Gramfort and Salmon (2017), "Gap Safe screening rules for sparsity
enforcing penalties", JMLR 18, this never discards a block wrongly. Unlike theirs, its bound comes
from the change of the residual, not from the gap.
"""

from libc.math cimport INFINITY, NAN, fabs, sqrt

from _regfast.base.kernels cimport kernel
from _regfast.base.memory cimport padded
from _regfast.base.table cimport PADDING, Indices, LaneScan
from _regfast.penalty.penalty cimport index_of, threshold_of, width_of

cdef double ROUND_UP = 1 + 4e-7  # bounds are kept as floats, in multiples of `unit`
cdef double NEAR = 0.8  # the share of the watched level from which a trend is followed
cdef double TREND_MARGIN = 0.4  # added to its slope, against the fall of alpha
cdef double TINY = 1e-30, HUGE = 1e30  # safely within the range of a float


cdef class Screen(Owner):
    def __init__(self, Loss loss, Penalty penalty):
        cdef int block, width, n_blocks = penalty.n_blocks
        cdef size_t size = padded(n_blocks, PADDING) * sizeof(float)
        cdef double threshold, reach, weakest = penalty.least_threshold()
        self.loss, self.design, self.family, self.penalty = loss, loss.design, loss.family, penalty
        self.zeros(&self.bounds, size)
        self.zeros(&self.reach, size)
        self.zeros(&self.trends, n_blocks * sizeof(Trend))
        self.reserve(&self.suspects, (n_blocks + PADDING) * sizeof(int))
        self.reserve(&self.chosen, n_blocks * sizeof(int))
        self.reserve(&self.urgency, n_blocks * sizeof(double))
        for block in range(n_blocks, padded(n_blocks, PADDING)):
            self.bounds[block] = -INFINITY
        self.unit, self.largest_reach = 1 / weakest, 0
        for block in range(n_blocks):
            threshold, width = threshold_of(penalty, block), width_of(penalty, block)
            self.bounds[block] = -INFINITY
            if threshold < INFINITY and (
                threshold == 0 or penalty.bounded and penalty.needed_at_once(block)
            ):
                self.n_unscreened += index_of(penalty, block, 0) < loss.n_features * loss.n_outputs
            elif threshold < INFINITY:
                reach = max(weakest / threshold * (sqrt(width) if width > 1 else 1), TINY)
                self.reach[block] = reach * ROUND_UP
                self.leave(block)
        self.watch_rows()

    cdef int watch_rows(self) except -1:
        """Prepares to follow the residual. Only sparse columns gain from the bound by its peak."""
        cdef int block, k, n_outputs = self.family.n_outputs, n_blocks = self.penalty.n_blocks
        cdef double magnitude
        self.zeros(&self.earlier, n_outputs * self.family.ld * sizeof(double))
        self.zeros(&self.residual, n_outputs * self.family.ld * sizeof(double))
        self.reserve(&self.inverse_weights, self.family.n * sizeof(double))
        for k in range(self.family.n):
            self.inverse_weights[k] = min(1 / self.family.weights[k], 1e308)
        self.uses_peak = self.design.sparse
        if self.uses_peak:
            self.zeros(&self.peak_reach, padded(n_blocks, PADDING) * sizeof(float))
        for block in range(n_blocks * self.uses_peak):
            magnitude = 0
            for k in range(width_of(self.penalty, block) if self.reach[block] else 0):
                magnitude = max(magnitude, self.design.mean_magnitude(
                    index_of(self.penalty, block, k) // n_outputs
                ))
            self.peak_reach[block] = max(self.reach[block] * magnitude * ROUND_UP, TINY)
        return 0

    cdef void enter(self, int block) noexcept nogil:
        """The block has joined the working set."""
        self.bounds[block] = -INFINITY
        self.n_outside -= 1

    cdef void leave(self, int block) noexcept nogil:
        self.bounds[block] = INFINITY
        self.largest_reach = max(self.largest_reach, self.reach[block])
        self.n_outside += 1

    cdef int scan(self, double watch, double proof, int most, int guesses) except -1 nogil:
        """Lists up to `most` blocks in `chosen`: those that may pass `proof`, and then up to
        `guesses` that are likely above `watch`.

        Afterwards `outside` bounds the entry penalty of all the others, at the family's residual.
        """
        cdef int count
        self.n_chosen, self.n_doubtful, self.outside = 0, 0, watch
        if not self.n_outside:
            return 0
        count = kernel.drift(self.follow_residual(), self.bounds, self.penalty.n_blocks,
                             watch / self.unit, self.suspects)
        count = self.examine(count, False, watch, proof, guesses)
        self.examine(count, True, watch, proof, guesses)
        most = min(most, self.n_doubtful + guesses)
        if self.n_chosen > most:
            self.keep_most_urgent(most)
        return 0

    cdef int scan_lanes(
        self, Vectors residuals, const double* scales, double watch, int most
    ) except -1 nogil:
        """`scan` for the worst of several scaled residuals. It reads all of a sparse X."""
        cdef LaneScan scan
        cdef const double* residual
        cdef int k, block
        self.n_chosen, self.outside, self.outdated = 0, watch, True
        if not self.n_outside:
            return 0
        scan.reach, scan.bounds = self.reach, self.bounds
        scan.norm, scan.limit = 0, 0.999 * watch / self.unit
        for k in range(residuals.count):
            residual = residuals.base + k * residuals.ld
            scan.norm = max(scan.norm, scales[k] * sqrt(
                kernel.weighted_dot(residual, residual, self.inverse_weights, residuals.length)
            ))
        self.design.bound_lanes(residuals, scales, scan)
        self.n_chosen = kernel.drift(
            Drift(1, 0, 0, self.reach, NULL), self.bounds, self.penalty.n_blocks,
            watch / self.unit, self.suspects,
        )
        for k in range(self.n_chosen):
            block = self.chosen[k] = self.suspects[k]
            if not self.bounds[block] < HUGE:  # a cell overflowed, even if its row has no weight
                self.bounds[block] = INFINITY
            self.urgency[k] = self.bounds[block]
        if self.n_chosen > most:
            self.keep_most_urgent(most)
        return 0

    cdef double entry_bound(self, double slack) noexcept nogil:
        """Bounds the entry penalty outside the working set, if gradients are off by `slack`."""
        cdef int block
        if not self.n_outside:
            return 0
        if slack * self.largest_reach * self.unit > 1e-4 * self.penalty.alpha:
            self.largest_reach = 0
            for block in range(self.penalty.n_blocks):
                if self.bounds[block] > -INFINITY:
                    self.largest_reach = max(self.largest_reach, self.reach[block])
        return self.outside + slack * self.largest_reach * self.unit

    cdef Drift follow_residual(self) noexcept nogil:
        """Splits the family's residual into a multiple of the last one and the rest."""
        cdef const double* weights = &self.family.weights[0]
        cdef const double* source
        cdef double* new
        cdef double* old
        cdef double total, overlap = 0, length = 0, norm = 0, peak = 0
        cdef int k, i, n = self.family.n
        self.earlier, self.residual = self.residual, self.earlier
        for k in range(self.family.n_outputs):
            source = self.family.residual + k * self.family.ld
            new, old = self.residual + k * self.family.ld, self.earlier + k * self.family.ld
            total = kernel.sum(source, n) if self.design.centred else 0
            for i in range(n):  # centred columns do not see a multiple of the weights
                new[i] = source[i] - total * weights[i]
            overlap += kernel.dot(new, old, n)
            length += kernel.dot(old, old, n)
        cdef double carry = min(max(overlap / length, 1e-6), 1e6) if length > 0 else 1
        for k in range(self.family.n_outputs):
            new, old = self.residual + k * self.family.ld, self.earlier + k * self.family.ld
            for i in range(n):
                old[i] = new[i] - carry * old[i]
            norm = max(norm, sqrt(kernel.weighted_dot(old, old, self.inverse_weights, n)))
            for i in range(n if self.uses_peak else 0):
                peak = max(peak, fabs(old[i]) * self.inverse_weights[i])
        if self.outdated:  # the bounds are not for the last residual
            norm, peak, self.outdated = HUGE, HUGE, False
        cdef const float* peak_reach = self.peak_reach if self.uses_peak else NULL
        return Drift(carry * ROUND_UP, min(norm * ROUND_UP, HUGE), min(peak * ROUND_UP, HUGE),
                     self.reach, peak_reach)

    cdef int examine(
        self, int count, bint fine, double watch, double proof, int guesses
    ) except -1 nogil:
        """Estimates the first `count` suspects. Returns how many remain suspects."""
        cdef double bound, outside = self.outside, to_units = ROUND_UP / self.unit
        cdef int k, block, n_near = 0, n_left = 0
        cdef bint wanted
        if not count:
            return 0
        cdef int total = self.estimate(count, fine)
        cdef double* likely = self.estimates
        cdef double* bounds = self.estimates + total
        if not self.penalty.starts:
            count = self.drop_far(count, NEAR * watch)
        self.penalty.entry_penalties(Indices(self.suspects, count), likely, bounds)
        for k in range(count):  # most are far from the level, and need no more than this
            block, bound = self.suspects[k], bounds[k]
            self.bounds[block] = max(bound * to_units, TINY)
            self.suspects[n_near], likely[n_near], bounds[n_near] = block, likely[k], bound
            n_near += not bound <= NEAR * watch
        for k in range(n_near):
            block, bound = self.suspects[k], bounds[k]
            if bound != bound:
                bound = likely[k] = self.bounds[block] = INFINITY
            wanted = likely[k] > watch
            if self.following and likely[k] > NEAR * watch:
                wanted = is_rising(self, block, likely[k], wanted)
            if not fine and likely[k] <= proof < bound and not (wanted and self.n_chosen < guesses):
                self.suspects[n_left] = block
                n_left += 1
            elif wanted or bound > proof:
                self.chosen[self.n_chosen] = block
                self.urgency[self.n_chosen] = bound if fine else likely[k]
                self.n_chosen += 1
                self.n_doubtful += bound > proof
            else:
                outside = max(outside, bound)
        self.outside = outside
        return n_left

    cdef int drop_far(self, int count, double level) noexcept nogil:
        """Takes off the list the lone coordinates whose estimates put them below the level."""
        cdef double* neg_grads = self.estimates
        cdef double* errors = self.estimates + count
        cdef int* suspects = self.suspects
        cdef float bound, limit = level / self.unit
        cdef int k, block, n_near = 0
        for k in range(count):
            block = suspects[k]
            bound = (fabs(neg_grads[k]) + errors[k]) * self.reach[block] + TINY
            self.bounds[block] = bound
            if not bound <= limit:
                suspects[n_near], neg_grads[n_near], errors[n_near] = block, neg_grads[k], errors[k]
                n_near += 1
        return n_near

    cdef int estimate(self, int count, bint fine) except -1 nogil:
        """Fills `estimates` with the suspects' negative gradients, then as many errors.

        Returns that number.
        """
        cdef int k, m, coordinate, output, total, place = 0, first = 0
        cdef int n_outputs = self.family.n_outputs
        total = members_of(self.penalty, Indices(self.suspects, count))
        self.reserve(&self.estimates, 4 * sizeof(double) * total)
        cdef double* neg_grads = self.estimates
        cdef double* errors = neg_grads + total
        cdef double* listed = errors + total
        if n_outputs == 1 and not self.penalty.starts:  # blocks are columns
            if not fine:  # the fine look follows the coarse one
                self.design.observe(self.residual)
            self.design.estimate(Indices(self.suspects, count), fine, neg_grads, errors)
            return total
        self.reserve(&self.columns, total * sizeof(int))
        self.reserve(&self.places, total * sizeof(int))
        self.zeros(&self.ends, (n_outputs + 1) * sizeof(int))
        for k in range(count):  # sorts the coordinates by output
            for m in range(width_of(self.penalty, self.suspects[k])):
                self.ends[index_of(self.penalty, self.suspects[k], m) % n_outputs + 1] += 1
        for output in range(n_outputs):
            self.ends[output + 1] += self.ends[output]
        for k in range(count):
            for m in range(width_of(self.penalty, self.suspects[k])):
                coordinate = index_of(self.penalty, self.suspects[k], m)
                output = coordinate % n_outputs
                self.columns[self.ends[output]] = coordinate // n_outputs
                self.places[self.ends[output]], place = place, place + 1
                self.ends[output] += 1
        for output in range(n_outputs):
            if self.ends[output] > first:
                self.design.observe(self.residual + output * self.family.ld)
                self.design.estimate(Indices(self.columns + first, self.ends[output] - first), fine,
                                     listed + first, listed + total + first)
            first = self.ends[output]
        for k in range(total):
            neg_grads[self.places[k]], errors[self.places[k]] = listed[k], listed[total + k]
        return total

    cdef void keep_most_urgent(self, int most) noexcept nogil:
        """Hoare's selection."""
        cdef double* urgency = self.urgency
        cdef int i, k, low = 0, high = self.n_chosen - 1
        cdef double pivot
        while low < high:
            pivot, i, k = urgency[most], low, high
            while i <= k:
                while urgency[i] > pivot:
                    i += 1
                while urgency[k] < pivot:
                    k -= 1
                if i <= k:
                    urgency[i], urgency[k] = urgency[k], urgency[i]
                    self.chosen[i], self.chosen[k] = self.chosen[k], self.chosen[i]
                    i, k = i + 1, k - 1
            low, high = i if k < most else low, k if most < i else high
        for i in range(most, self.n_chosen):
            self.outside = max(self.outside, self.bounds[self.chosen[i]] * self.unit)
        self.n_chosen = most


cdef class ExactScreen(Screen):
    """For a loss that knows every gradient. It only keeps the working set small."""

    cdef int watch_rows(self) except -1:
        return 0

    cdef Drift follow_residual(self) noexcept nogil:
        return Drift(1, HUGE, 0, self.reach, NULL)

    cdef int estimate(self, int count, bint fine) except -1 nogil:
        cdef int k, m, place = 0, total = members_of(self.penalty, Indices(self.suspects, count))
        self.zeros(&self.estimates, 2 * sizeof(double) * total)
        for k in range(count):
            for m in range(width_of(self.penalty, self.suspects[k])):
                self.estimates[place] = self.loss.neg_grad(
                    index_of(self.penalty, self.suspects[k], m)
                )
                place += 1
        return total


cdef int members_of(Penalty penalty, Indices blocks) noexcept nogil:
    cdef int k, total = blocks.count
    for k in range(blocks.count if penalty.starts else 0):
        total += width_of(penalty, blocks.at[k]) - 1
    return total


cdef inline bint is_rising(
    Screen screen, int block, double entry_penalty, bint otherwise
) noexcept nogil:
    """Whether the block's trend takes it into the model at the `following` penalty."""
    cdef Trend* trend = screen.trends + block
    cdef float alpha = screen.penalty.alpha
    if trend.alpha != alpha:
        trend.slope = NAN
        if alpha < trend.alpha < 1.25 * alpha:
            trend.slope = (entry_penalty - trend.entry_penalty) / (trend.alpha - alpha)
        trend.alpha, trend.entry_penalty = alpha, entry_penalty
    if trend.slope != trend.slope:
        return otherwise
    cdef double rise = (max(trend.slope, -1) + TREND_MARGIN) * (alpha - screen.following)
    return entry_penalty + rise > screen.following or entry_penalty > alpha
