"""Newton steps for many classes on dense X, in time and memory that are linear in the classes.

Conjugate gradients take exact products with the Hessian, each two matrix products. Only its block
within each class is stored, and preconditions them. Those blocks miss that the loss is flat where
all classes move together, so the preconditioner adds such a shift for each column.
"""

from libc.string cimport memset

from _regfast.base.kernels cimport kernel
from _regfast.base.memory cimport spacing
from _regfast.penalty cimport elastic_net as net
from _regfast.penalty.working_set cimport Coordinate
from _regfast.quadratic.hessian cimport FLATTEST

cdef double LEAST_HOLD = 1e-3  # against a shift of all classes, in classes that stay behind


cdef class ClassHessian(Hessian):
    """In place of the implicit Hessian it goes `by_class`, unless the blocks would be too large.

    The image is then H @ d. `add` keeps up only its diagonal, and leaves the image `rough`.
    """

    def __init__(self, loss, team, int most_stored):
        super().__init__(loss, team)
        self.most_stored, self.splits = most_stored, True

    cdef int rank(self) except -1 nogil:
        """Numbers the coordinates within their classes. Returns the size of the largest class."""
        cdef int i, k, largest = 0
        self.zeros(&self.sizes, self.family.n_outputs * sizeof(int))
        self.reserve(&self.ranks, self.working.size * sizeof(int))
        for i in range(self.working.size):
            k = self.working.coords[i].output
            self.ranks[i], self.sizes[k] = self.sizes[k], self.sizes[k] + 1
            largest = max(largest, self.sizes[k])
        return largest

    cdef int extend(self, int start) except -1 nogil:
        cdef int i, largest = 0 if self.stored or not self.splits else self.rank()
        if <double> largest * self.working.size > <double> self.most_stored * self.most_stored:
            self.splits, start = False, 0
        self.by_class = self.splits and not self.stored
        if not self.by_class:
            self.ld *= not self.blocks_ld  # the blocks have overwritten the Gram matrix
            self.blocks_ld = 0
            return Hessian.extend(self, start)
        if largest > self.blocks_ld:
            self.blocks_ld, start = spacing(largest * 3 // 2), 0
        self.length, self.ld = self.working.size, self.blocks_ld
        self.reserve(&self.gram, self.length * self.ld * sizeof(double))
        self.loss.class_rows(start, self.gram, self.ld)
        for i in range(start, self.length):
            self.working.coords[i].curvature = max(self.gram[i * self.ld + self.ranks[i]], FLATTEST)
        return 0

    cdef int keep(self, const int* kept, int count) except -1 nogil:
        if not self.by_class:
            return Hessian.keep(self, kept, count)
        cdef int i, k, j
        cdef const double* row
        self.reserve(&self.lines, self.family.n_outputs * self.ld * sizeof(int))
        memset(self.sizes, 0, self.family.n_outputs * sizeof(int))
        for i in range(count):  # lists the ranks that stay, class by class
            k = self.working.coords[kept[i]].output
            self.lines[k * self.ld + self.sizes[k]] = self.ranks[kept[i]]
            self.ranks[i], self.sizes[k] = self.sizes[k], self.sizes[k] + 1
        for i in range(count):
            k, row = self.working.coords[kept[i]].output, self.gram + kept[i] * self.ld
            for j in range(self.sizes[k]):
                self.gram[i * self.ld + j] = row[self.lines[k * self.ld + j]]
        self.length = count
        return 0

    cdef int image_of(self, Indices coords, const double* moves, double* image) except -1 nogil:
        """By classes, the rows after the last of the rising `coords` are left at 0."""
        if not self.by_class:
            return Hessian.image_of(self, coords, moves, image)
        cdef int k, count = coords.at[coords.count - 1] + 1 if coords.count else 0
        self.zeros(&self.spread, count * sizeof(double))
        for k in range(coords.count):
            self.spread[coords.at[k]] = moves[k]
        memset(image, 0, self.length * sizeof(double))
        return self.loss.hessian_times(count, self.spread, image)


cdef class ClassFactors(Factor):
    """A factor for each class while the Hessian goes by classes, and otherwise just one."""

    def __init__(self, hessian, penalty):
        super().__init__(hessian, penalty)
        self.n_classes = self.hessian.family.n_outputs
        self.factors = [Factor(hessian, penalty) for _ in range(self.n_classes)]
        self.reserve(&self.factor_at, self.n_classes * sizeof(void*))
        for k, factor in enumerate(self.factors):
            self.factor_at[k] = <void*> factor

    cdef void clear(self) noexcept nogil:
        cdef int k
        Factor.clear(self)
        for k in range(self.n_classes):
            (<Factor> self.factor_at[k]).clear()

    cdef int sort(self, Indices active) except -1 nogil:
        cdef int k, output
        self.zeros(&self.starts, (self.n_classes + 2) * sizeof(int))
        self.reserve(&self.members, 2 * active.count * sizeof(int))
        for k in range(active.count):
            self.starts[self.working.coords[active.at[k]].output + 2] += 1
        for k in range(self.n_classes):
            self.starts[k + 2] += self.starts[k + 1]
        for k in range(active.count):
            output = self.working.coords[active.at[k]].output
            self.members[self.starts[output + 1]] = active.at[k]
            self.members[self.starts[output + 1] + active.count] = k
            self.starts[output + 1] += 1
        return 0

    cdef Indices of_class(self, int k) noexcept nogil:
        return Indices(self.members + self.starts[k], self.starts[k + 1] - self.starts[k])

    cdef int cover(self, Indices active) except -1 nogil:
        cdef int k
        if not self.hessian.by_class:
            return Factor.cover(self, active)
        self.sort(active)
        for k in range(self.n_classes):
            (<Factor> self.factor_at[k]).cover(self.of_class(k))
        return 0

    cdef int solve(self, Indices active, const double* side, double* out) except -1 nogil:
        cdef int k
        if not self.hessian.by_class:
            return Factor.solve(self, active, side, out)
        self.sort(active)
        self.reserve(&self.by_class, active.count * sizeof(double))
        cdef const int* places = self.members + active.count
        for k in range(active.count):
            self.by_class[k] = side[places[k]]
        for k in range(self.n_classes):
            (<Factor> self.factor_at[k]).solve(
                self.of_class(k), self.by_class + self.starts[k], self.by_class + self.starts[k]
            )
        for k in range(active.count):
            out[places[k]] = self.by_class[k]
        return self.add_shifts(active, side, out)

    cdef int add_shifts(self, Indices active, const double* side, double* out) except -1 nogil:
        """To shift a column's active classes is to shift the others back, at their curvature."""
        cdef const Coordinate* coord
        cdef Shift* shift
        cdef double hold
        cdef int k, n_positions = 0
        for k in range(active.count):
            n_positions = max(n_positions, self.working.coords[active.at[k]].position + 1)
        self.zeros(&self.shifts, n_positions * sizeof(Shift))
        for k in range(active.count):
            coord = self.working.coords + active.at[k]
            shift = self.shifts + coord.position
            shift.side, shift.curvature = shift.side + side[k], shift.curvature + coord.curvature
            shift.ridge += net.ridge_curvature(self.penalty.alpha, coord)
            shift.count, shift.is_penalised = shift.count + 1, (
                self.penalty.alpha * net.strength(coord) > 0
            )
        for k in range(active.count):
            shift = self.shifts + self.working.coords[active.at[k]].position
            if 2 * shift.count > self.n_classes and shift.is_penalised:
                hold = max(self.n_classes - shift.count, LEAST_HOLD)
                out[k] += shift.side / (hold * shift.curvature / shift.count + shift.ridge)
        return 0

    cdef double decrement(
        self, Indices coords, const double* side, double rounding
    ) except -1 nogil:
        """By classes, this is only an estimate."""
        if not self.hessian.by_class:
            return Factor.decrement(self, coords, side, rounding)
        self.reserve(&self.sides, coords.count * sizeof(double))
        self.solve(coords, side, self.sides)
        return max(kernel.dot(side, self.sides, coords.count), 0)
