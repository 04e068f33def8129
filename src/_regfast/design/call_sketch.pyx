"""Estimates z_j @ r for variants from the file itself: by 16-bit products, or finely in doubles.

The residual is rounded as in byte_sketch.pyx, and so are the four values of each variant.
"""

from libc.math cimport fabs, rint

import numpy as np

from _regfast.base.kernels cimport kernel
from _regfast.base.memory cimport padded
from _regfast.base.table cimport CHUNK_CALLS, LARGEST_CALL
from _regfast.base.team cimport part_start
from _regfast.design.byte_sketch cimport round_off
from _regfast.design.call_matrix cimport dealt

cdef enum:
    ROUND_CALLS = 1 << 30  # read between two looks for Ctrl-C


cdef class CallSketch(Owner):
    """The arguments are those of `CallDesign`."""

    def __init__(self, CallMatrix matrix, people, weights, values, Team team):
        cdef int k
        self.matrix, self.people, self.values, self.team = matrix, people, values, team
        by_person = np.bincount(people, weights, matrix.n)
        self.weights = np.where(by_person > 0, by_person, 1)  # the others have no residual
        self.zeros(&self.whole, padded(matrix.n, CHUNK_CALLS) * sizeof(short))
        self.reserve(&self.places, matrix.n * sizeof(int))
        self.reserve(&self.variants, len(values) * sizeof(WholeVariant))
        self.reserve(&self.levels, len(values) * sizeof(Levels))
        for k in range(matrix.n):
            self.places[k] = dealt(k, 2 * kernel.n_lanes, 8)
        for k in range(len(values)):
            self.round_values(k)

    cdef void round_values(self, int column) noexcept nogil:
        """`miss` also allows for the sum of the chunks, in single precision."""
        cdef const double* values = &self.values[column, 0]
        cdef double low = min(values[0], values[1], values[2], values[3])
        cdef double high = max(values[0], values[1], values[2], values[3])
        cdef double unit = (high - low) / (2 * LARGEST_CALL), middle = (low + high) / 2, whole
        cdef double summing = 6e-8 * LARGEST_CALL * (self.matrix.n / (16.0 * kernel.n_lanes) + 16)
        self.variants[column].calls = self.matrix.variant(column, values).calls
        for code in range(4):
            whole = rint((values[code] - middle) / unit) if unit else 0
            self.variants[column].values[code] = <short> whole
        self.levels[column] = Levels(middle, unit, (0.5 + summing) * unit)

    cdef int observe(self, const double* residual) except -1 nogil:
        """Each person gets the sum over their rows."""
        cdef int i
        self.zeros(&self.residual, self.matrix.n * sizeof(double))
        for i in range(self.people.shape[0]):
            self.residual[self.people[i]] += residual[i]
        self.rounded = round_off(
            self.residual, &self.weights[0], Indices(self.places, self.matrix.n), self.whole
        )
        return 0

    cdef int estimate(
        self, Indices columns, bint fine, double* values, double* errors
    ) except -1 nogil:
        cdef int first = 0, most = 1024 + ROUND_CALLS // self.matrix.n
        while first < columns.count:
            self.columns = Indices(columns.at + first, min(most, columns.count - first))
            self.out, self.errors = values + first, errors + first
            self.team.run(fine_task if fine else coarse_task, <void*> self,
                          self.columns.count * (20 + (0.03 if fine else 0.008) * self.matrix.n))
            first += self.columns.count
        return 0

    cdef void coarse_dots(self, int first, int stop) noexcept nogil:
        cdef Rounded rounded = self.rounded
        cdef const Levels* levels
        cdef int k
        kernel.call_estimates(self.variants, Indices(self.columns.at + first, stop - first),
                              self.whole, self.matrix.n, self.out + first)
        for k in range(first, stop):
            levels = self.levels + self.columns.at[k]
            self.out[k] = rounded.step * (levels.middle * rounded.sum + levels.unit * self.out[k])
            self.errors[k] = rounded.error + levels.miss * rounded.step * rounded.mass

    cdef void fine_dots(self, int first, int stop) noexcept nogil:
        cdef double rounding = 1e-16 * self.matrix.n * self.rounded.step * self.rounded.mass
        cdef const Levels* levels
        cdef int k
        self.matrix.dots_of(Indices(self.columns.at + first, stop - first), &self.values[0, 0],
                            self.residual, self.out + first)
        for k in range(first, stop):
            levels = self.levels + self.columns.at[k]
            self.errors[k] = rounding * (fabs(levels.middle) + LARGEST_CALL * levels.unit)


cdef void coarse_task(void* sketch, int part, int parts) noexcept nogil:
    cdef int n = (<CallSketch> sketch).columns.count
    (<CallSketch> sketch).coarse_dots(part_start(n, part, parts), part_start(n, part + 1, parts))


cdef void fine_task(void* sketch, int part, int parts) noexcept nogil:
    cdef int n = (<CallSketch> sketch).columns.count
    (<CallSketch> sketch).fine_dots(part_start(n, part, parts), part_start(n, part + 1, parts))
