"""The design for genotypes. Held columns stay at two bits a call, cut down to the fit's rows."""

from libc.string cimport memcpy, memset

import numpy as np

from _regfast.base.kernels cimport kernel
from _regfast.base.memory cimport padded
from _regfast.base.table cimport CHUNK_CALLS, Indices, Variant, Vectors
from _regfast.base.team cimport part_start
from _regfast.design.call_matrix cimport CallMatrix, call_at
from _regfast.design.call_sketch cimport CallSketch
from _regfast.design.design cimport Column, ColumnValues, Design, column_add, scaled

cdef enum:
    FREE = -1
    BLOCK_ROWS = 4096  # of a tile of vectors, which should stay in the second-level cache
    TILE = 16  # weighted columns that meet the others together


cdef class CallDesign(Design):
    """`people` are the file's rows for those of the fit, in any order and perhaps repeated.

    `values` has what each code stands for in each standardised column. `dense` has the first few
    columns, whose values are 0, and then the column of ones.
    """

    cdef CallMatrix matrix
    cdef CallSketch sketch
    cdef const double[:, ::1] values, dense
    cdef bint is_everyone
    cdef unsigned char* store
    cdef Variant* held  # by position
    cdef Py_ssize_t stride
    cdef int* column_at
    cdef int n_positions
    cdef double* tile
    cdef const double* observed

    # The running job
    cdef Variant* variants
    cdef Indices chosen
    cdef Vectors vectors
    cdef double* out
    cdef Py_ssize_t out_ld

    def __init__(self, CallMatrix matrix, people, weights, values, dense, centred, team):
        super().__init__((matrix.n, len(values)), people, weights, None, None, centred, team)
        self.matrix, self.values, self.dense = matrix, values, dense
        self.n_bytes, self.stride = matrix.data.shape[0], padded(self.n + 16, CHUNK_CALLS) // 4
        self.sketch, self.has_calls = CallSketch(matrix, people, weights, values, team), True
        self.is_everyone, self.batches = np.array_equal(people, np.arange(matrix.n)), False

    cdef const double* dense_column(self, int column) noexcept nogil:
        cdef int last = self.dense.shape[0] - 1
        return &self.dense[min(column, last), 0] if column < last or column == self.p else NULL

    cdef int hold(self, const int* columns, int count, int* positions) except -1 nogil:
        cdef int k, free = 0, size = self.n_positions + count
        self.reserve(&self.column_at, size * sizeof(int))
        self.reserve(&self.store, size * self.stride)
        self.reserve(&self.held, size * sizeof(Variant))
        for k in range(count):
            if self.position_of[columns[k]] == FREE:
                while free < self.n_positions and self.column_at[free] != FREE:
                    free += 1
                self.n_positions = max(self.n_positions, free + 1)
                self.column_at[free], self.position_of[columns[k]] = columns[k], free
                self.copy_calls(columns[k], free)
            positions[k] = self.position_of[columns[k]]
        for k in range(self.n_positions):  # the store may have moved
            self.held[k].calls = self.store + k * self.stride
        return 0

    cdef void copy_calls(self, int column, int position) noexcept nogil:
        self.held[position] = self.matrix.variant(
            min(column, self.p - 1), &self.values[min(column, self.p - 1), 0]
        )
        cdef const unsigned char* calls = self.held[position].calls
        cdef unsigned char* out = self.store + position * self.stride
        cdef const int* people = &self.rows[0]
        cdef int i, k, byte, last = self.n - 1
        memset(out, 0, self.stride)
        if self.is_everyone:
            memcpy(out, calls, (self.n + 3) // 4)
            return
        for i in range(0, self.n, 4):
            byte = 0
            for k in range(4):
                byte |= call_at(calls, people[min(i + k, last)]) << 2 * k
            out[i // 4] = byte

    cdef int keep_only(self, const int* positions, int count) except -1 nogil:
        cdef int k
        for k in range(self.n_positions):
            if self.column_at[k] != FREE:
                self.position_of[self.column_at[k]] = FREE
        for k in range(count):
            self.position_of[self.column_at[positions[k]]] = positions[k]
        for k in range(self.n_positions):
            if self.column_at[k] != FREE and self.position_of[self.column_at[k]] == FREE:
                self.column_at[k] = FREE
        return 0

    cdef Column column(self, int position) noexcept nogil:
        cdef const double* dense = self.dense_column(self.column_at[position])
        if dense:
            return Column(dense, NULL, self.n, 0, NULL)
        return Column(NULL, NULL, self.n, 0, self.held + position)

    cdef void expand(self, int position, double* out) noexcept nogil:
        cdef Column column = self.column(position)
        column_add(&column, 1, <double*> memset(out, 0, self.n * sizeof(double)))

    cdef int multiply(self, ColumnValues coefs, double* out) except -1 nogil:
        cdef const double* dense
        cdef int k, position, count = 0
        self.reserve(&self.variants, coefs.positions.count * sizeof(Variant))
        memset(out, 0, self.n * sizeof(double))
        for k in range(coefs.positions.count):
            position = coefs.positions.at[k]
            dense = self.dense_column(self.column_at[position])
            if dense:
                kernel.axpy(coefs.values[k], dense, out, self.n)
            elif coefs.values[k] != 0:
                self.variants[count] = scaled(self.held + position, coefs.values[k])
                count += 1
        self.chosen.count, self.out = count, out
        return self.team.run(combine_task, <void*> self, count * self.read_cost())

    cdef void combine_part(self, int part, int parts) noexcept nogil:
        cdef int start = part_start(self.n, part, parts), last = part_start(self.n, part + 1, parts)
        while start < last:
            kernel.call_combine(self.variants, self.chosen.count, start,
                                min(BLOCK_ROWS, last - start), self.out + start)
            start += min(BLOCK_ROWS, last - start)

    cdef int cross(
        self, Indices positions, const double* vectors, int count, double* out, Py_ssize_t ld
    ) except -1 nogil:
        """`correlate`, with the rows of `out` this far apart."""
        cdef const double* dense
        cdef int a, b
        self.reserve(&self.variants, positions.count * sizeof(Variant))  # positions may repeat
        for a in range(positions.count):
            dense = self.dense_column(self.column_at[positions.at[a]])
            self.variants[a] = scaled(self.held + positions.at[a], not dense)
            for b in range(count):
                out[b * ld + a] = kernel.dot(dense, vectors + b * self.ld, self.n) if dense else 0
        self.chosen, self.out, self.out_ld = positions, out, ld
        self.vectors = Vectors(<double*> vectors, self.ld, self.n, count)
        return self.team.run(cross_task, <void*> self, self.read_cost() * positions.count * count)

    cdef void cross_part(self, int part, int parts) noexcept nogil:
        cdef int start = 0, first = part_start(self.chosen.count, part, parts)
        cdef int count = part_start(self.chosen.count, part + 1, parts) - first
        cdef Vectors block = self.vectors
        while start < self.n:
            block.base, block.length = self.vectors.base + start, min(BLOCK_ROWS, self.n - start)
            kernel.call_dots(self.variants + first, count, start, block, self.out + first,
                             self.out_ld)
            start += block.length

    cdef int correlate(
        self, Indices positions, const double* vectors, int count, double* out
    ) except -1 nogil:
        return self.cross(positions, vectors, count, out, positions.count)

    cdef int products(
        self, Indices positions, Indices others, int diagonal, const double* weights, double* out
    ) except -1 nogil:
        cdef Py_ssize_t count = positions.count
        cdef int b, width, first = 0
        self.reserve(&self.tile, TILE * self.ld * sizeof(double))
        while first < others.count:
            width = min(TILE, others.count - first)
            for b in range(width):
                self.expand(others.at[first + b], self.tile + b * self.ld)
                kernel.multiply(self.tile + b * self.ld, weights, self.tile + b * self.ld, self.n)
            positions.count = min(count, diagonal + first + width)
            self.cross(positions, self.tile, width, out + first * count, count)
            first += width
        return 0

    cdef double read_cost(self) noexcept nogil:
        return 10 + 0.03 * self.n

    cdef double visit_cost(self) noexcept nogil:
        return 40 + 0.035 * self.n

    cdef double product_cost(self) noexcept nogil:
        return 1 + 0.022 * self.n

    cdef int observe(self, const double* residual) except -1 nogil:
        self.observed = residual
        return self.sketch.observe(residual)

    cdef int estimate(
        self, Indices columns, bint fine, double* values, double* errors
    ) except -1 nogil:
        cdef int k
        self.sketch.estimate(columns, fine, values, errors)
        for k in range(columns.count if self.dense.shape[0] > 1 else 0):
            if self.dense_column(columns.at[k]):
                values[k] = kernel.dot(self.dense_column(columns.at[k]), self.observed, self.n)
        return 0


cdef void combine_task(void* design, int part, int parts) noexcept nogil:
    (<CallDesign> design).combine_part(part, parts)


cdef void cross_task(void* design, int part, int parts) noexcept nogil:
    (<CallDesign> design).cross_part(part, parts)
