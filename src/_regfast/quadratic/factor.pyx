"""A Cholesky factor of the model's Hessian on the active set, kept up as coordinates come and go.

It only preconditions, so it may be out of date, and a jitter keeps it definite. A coordinate that
leaves becomes a *hole*, a row and column of the identity, so that nothing has to be moved.
"""

from libc.math cimport INFINITY, sqrt

from _regfast.base.kernels cimport kernel
from _regfast.base.lapack cimport factorise
from _regfast.base.memory cimport spacing
from _regfast.penalty cimport elastic_net as net
from _regfast.penalty.working_set cimport Coordinate

cdef enum:
    MOST_UPDATES = 24  # coordinates appended or removed in one pass over the factor
    HOLE = -1

cdef double JITTER = 1e-11  # the least fraction by which the diagonal is raised


cdef class Factor(Owner):
    def __init__(self, Hessian hessian, Penalty penalty):
        self.hessian, self.working, self.penalty = hessian, hessian.working, penalty
        self.jitter = JITTER

    cdef void clear(self) noexcept nogil:
        cdef int i
        for i in range(self.lower.size):
            if self.coord_at[i] != HOLE:
                self.working.coords[self.coord_at[i]].seat = HOLE
        self.lower.size = self.n_holes = 0
        self.jitter = max(self.jitter / 10, JITTER)

    cdef void renumber(self) noexcept nogil:
        """Follows the coordinates after others, which had no seat, have left the working set."""
        cdef int i
        for i in range(self.working.size):
            if self.working.coords[i].seat != HOLE:
                self.coord_at[self.working.coords[i].seat] = i

    cdef int cover(self, Indices active) except -1 nogil:
        """Updates the factor to exactly these coordinates, which must be in rising order."""
        cdef const Coordinate* coords = self.working.coords
        cdef int i, k, n_leaving = 0, n_arriving = 0
        self.zeros(&self.movers, (self.lower.size + active.count) * sizeof(int))
        self.zeros(&self.unit, 2 * self.working.widest * sizeof(double))
        cdef int* arriving = self.movers + self.lower.size
        for k in range(active.count):
            if coords[active.at[k]].seat == HOLE:
                arriving[n_arriving] = active.at[k]
                n_arriving += 1
            else:
                self.movers[coords[active.at[k]].seat] = True
        for i in range(self.lower.size):
            if self.coord_at[i] != HOLE and not self.movers[i]:
                self.movers[n_leaving] = i
                n_leaving += 1
        if n_arriving + n_leaving > max(MOST_UPDATES, active.count // 4):
            return self.rebuild(active)
        for k in range(0, n_leaving, 24):
            self.remove(self.movers + k, min(MOST_UPDATES, n_leaving - k))
        for k in range(0, n_arriving, 24):
            if not self.append(Indices(arriving + k, min(MOST_UPDATES, n_arriving - k))):
                return self.rebuild(active)
        return self.close_holes() if self.n_holes > 4 + self.lower.size // 16 else 0

    cdef int solve(self, Indices active, const double* side, double* out) except -1 nogil:
        """out = solve(L @ L.T, side), both in the order of `active`."""
        self.zeros(&self.sides, self.lower.size * sizeof(double))
        cdef Triangle leading = self.place(active, side)
        cdef int k
        kernel.forward(leading, self.sides, 0, 1)
        kernel.backward(leading, self.sides)
        for k in range(active.count):
            out[k] = self.sides[self.working.coords[active.at[k]].seat]
        return 0

    cdef double decrement(
        self, Indices coords, const double* side, double rounding
    ) except -1 nogil:
        """Bounds side @ solve(H[coords, coords], side); exact if those are seated first.

        The jitter J hides how flat the flattest directions are. J solve(H + J, .), applied twice,
        leaves just the side's part along them; unless that is `rounding`, nothing can be promised.
        """
        self.zeros(&self.sides, self.lower.size * sizeof(double))
        cdef Triangle leading = self.place(coords, side)
        cdef double decrement = 0
        cdef int k, turn
        for turn in range(2):
            kernel.forward(leading, self.sides, 0, 1)
            if turn == 0:
                decrement = kernel.dot(self.sides, self.sides, leading.size)
            kernel.backward(leading, self.sides)
            for k in range(leading.size):
                self.sides[k] *= self.lift(self.coord_at[k]) if self.coord_at[k] != HOLE else 0
        cdef double noise = 100 * coords.count * rounding * rounding
        if kernel.dot(self.sides, self.sides, leading.size) > noise:
            return INFINITY
        return max(decrement - noise / JITTER, 0)

    cdef Triangle place(self, Indices coords, const double* side) noexcept nogil:
        """Puts the side in the coordinates' seats. Returns the leading factor that holds them."""
        cdef Triangle leading = self.lower
        cdef int k, seat
        leading.size = 0
        for k in range(coords.count):
            seat = self.working.coords[coords.at[k]].seat
            self.sides[seat], leading.size = side[k], max(leading.size, seat + 1)
        return leading

    cdef double lift(self, int i) noexcept nogil:
        """What the jitter adds to a coordinate's diagonal."""
        return self.jitter * (self.working.coords[i].curvature + 1e-4)

    cdef int make_sides(self, int count, int length) except -1 nogil:
        self.n_sides, self.sides_ld = count, spacing(length)
        return self.reserve(&self.sides, count * self.sides_ld * sizeof(double))

    cdef void write_column(self, int seat, int first, int stop, double* out) noexcept nogil:
        """out[first:stop] = those rows of the matrix that is being factored."""
        cdef int k, i = self.coord_at[seat], head = i
        cdef const Coordinate* coords = self.working.coords
        cdef int other, repeat = self.hessian.repeat
        cdef const double* row = self.hessian.gram + i // repeat * self.hessian.ld
        cdef double* bent = self.unit + self.working.widest
        cdef const int* ranks = self.hessian.ranks if self.hessian.by_class else NULL
        cdef double diagonal = row[ranks[i] if ranks else i // repeat]
        for k in range(first, stop):
            other = self.coord_at[k]
            if repeat > 1 and other != HOLE:  # the outputs do not interact
                other = other // repeat if coords[other].output == coords[i].output else HOLE
            out[k] = row[ranks[other] if ranks else other] if other != HOLE else 0
        out[seat] = diagonal + self.lift(i)
        while not coords[head].width:
            head -= 1
        self.unit[i - head] = 1
        net.bend(self.penalty, coords + head, self.unit, bent)
        for k in range(coords[head].width):
            if first <= coords[head + k].seat < stop:
                out[coords[head + k].seat] += bent[k]
            self.unit[k] = bent[k] = 0
        self.working.coords[i].padding = out[seat] - diagonal

    cdef int seat(self, Indices coords) except -1 nogil:
        """Gives the coordinates the next seats, without growing the factor yet."""
        cdef int k, size = self.lower.size + coords.count
        self.square(&self.lower.base, &self.lower.ld, self.lower.size, size)
        self.reserve(&self.lower.inverse_diagonal, size * sizeof(double))
        self.reserve(&self.coord_at, size * sizeof(int))
        for k in range(coords.count):
            self.coord_at[self.lower.size + k] = coords.at[k]
            self.working.coords[coords.at[k]].seat = self.lower.size + k
        return 0

    cdef int rebuild(self, Indices active) except -1 nogil:
        cdef int k
        self.clear()
        self.seat(active)
        while active.count:
            for k in range(active.count):
                self.write_column(k, k, active.count, self.lower.base + k * self.lower.ld)
            if factorise(self.lower.base, active.count, self.lower.ld):
                break
            self.jitter *= 100
            if self.jitter > 1e10:
                with gil:
                    raise FloatingPointError("the Hessian is not finite; rescale X or y")
        for k in range(active.count):
            self.lower.inverse_diagonal[k] = 1 / self.lower.base[k * (self.lower.ld + 1)]
        self.lower.size = active.count
        return 0

    cdef int append(self, Indices coords) except -1 nogil:
        """Adds a row for each coordinate. Returns False if rounding made the factor indefinite."""
        cdef int a, b, i, old = self.lower.size, size = old + coords.count
        cdef double* row
        cdef double pivot
        self.seat(coords)
        self.make_sides(coords.count, size)
        for b in range(coords.count):
            self.write_column(old + b, 0, old + b + 1, self.sides + b * self.sides_ld)
        self.hessian.team.run(
            forward_task, <void*> self, 0.03 * old * old * coords.count if coords.count > 1 else 0
        )
        for b in range(coords.count):
            row = self.sides + b * self.sides_ld
            for a in range(b):
                row[old + a] -= kernel.dot(self.sides + a * self.sides_ld, row, old + a)
                row[old + a] *= self.lower.inverse_diagonal[old + a]
            pivot = row[old + b] - kernel.dot(row, row, old + b)
            if not pivot > 0:
                return False
            row[old + b] = sqrt(pivot)
            self.lower.inverse_diagonal[old + b] = 1 / row[old + b]
        for i in range(size):
            for b in range(max(i - old, 0), coords.count):
                self.lower.base[i * self.lower.ld + old + b] = self.sides[b * self.sides_ld + i]
        self.lower.size = size
        return True

    cdef void forward_part(self, int part, int parts) noexcept nogil:
        cdef int first = self.n_sides * part // parts
        cdef int count = self.n_sides * (part + 1) // parts - first
        kernel.forward(self.lower, self.sides + first * self.sides_ld, self.sides_ld, count)

    cdef int remove(self, const int* seats, int count) except -1 nogil:
        """Each removed column is a rank-one update of the columns after it, done by rotations."""
        cdef int i, k, n_taken = 0, size = self.lower.size
        cdef double* column
        cdef double* update
        cdef double inverse
        self.make_sides(count, size)
        for i in range(size):
            column = self.lower.base + i * self.lower.ld
            if n_taken < count and i == seats[n_taken]:
                update = self.sides + n_taken * self.sides_ld
                for k in range(i + 1, size):
                    update[k], column[k] = column[k], 0
                column[i] = self.lower.inverse_diagonal[i] = 1
                self.working.coords[self.coord_at[i]].seat = self.coord_at[i] = HOLE
                n_taken += 1
            elif self.coord_at[i] != HOLE:
                for k in range(n_taken):
                    update = self.sides + k * self.sides_ld
                    inverse = 1 / sqrt(column[i] * column[i] + update[i] * update[i])
                    kernel.rotate(column + i, update + i, column[i] * inverse, update[i] * inverse,
                                  size - i)
                    self.lower.inverse_diagonal[i] = inverse
                for k in range(n_taken, count):
                    column[seats[k]] = 0
        self.n_holes += count
        return 0

    cdef int close_holes(self) except -1 nogil:
        cdef const double* column
        cdef int i, k, size = 0
        self.reserve(&self.movers, self.lower.size * sizeof(int))
        cdef int* kept = self.movers
        for i in range(self.lower.size):
            if self.coord_at[i] != HOLE:
                kept[size] = i
                size += 1
        for i in range(size):
            column = self.lower.base + kept[i] * self.lower.ld
            for k in range(i, size):
                self.lower.base[i * self.lower.ld + k] = column[kept[k]]
            self.lower.inverse_diagonal[i] = self.lower.inverse_diagonal[kept[i]]
            self.coord_at[i] = self.coord_at[kept[i]]
            self.working.coords[self.coord_at[i]].seat = i
        self.lower.size, self.n_holes = size, 0
        return 0


cdef void forward_task(void* factor, int part, int parts) noexcept nogil:
    (<Factor> factor).forward_part(part, parts)
