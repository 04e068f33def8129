"""Centred cross-products of [X, Y] for several groups of rows, in one pass over a dense X."""

from libc.math cimport sqrt

import numpy as np

from _regfast.base.kernels cimport kernel
from _regfast.base.memory cimport Owner, spacing
from _regfast.base.table cimport Indices, Lines
from _regfast.base.team cimport Team
from _regfast.design.matrix cimport DenseMatrix
from _regfast.design.whole_block cimport WholeBlock, seems_whole

cdef enum:
    BLOCK_CELLS = 50_000
    FEWEST_ROWS = 255  # below this the product runs short of BLAS's rate
    MOST_ROWS = 1023
    PANEL = 120  # columns that stay in the second-level cache while the others meet them

cdef double ROUND_WORK = 2e8  # nanoseconds between two looks for Ctrl-C


def accumulate(DenseMatrix X, DenseMatrix Y, weights, groups, int n_groups, Team team):
    """Moments of the rows of positive weight, by thread and group; the caller merges the threads.

    `groups` gives each row's group, or is None if there is just one. Returns the counts, the total
    weights, the origins, the means less the origins, and the cross-products over the total weights.
    """
    cdef double row_work = (X.p + Y.p) * (1 + 0.012 * X.p)
    cdef int length = <int> min(X.n, max(2 * MOST_ROWS * team.size, ROUND_WORK / row_work))
    cdef int parts = team.parts(row_work * length)
    cdef Accumulator sums = Accumulator(X, Y, weights, groups, n_groups, parts)
    with nogil:
        while sums.stop < X.n:
            sums.start, sums.stop = sums.stop, sums.stop + min(length, X.n - sums.stop)
            team.run(accumulate_part, <void*> sums, row_work * (sums.stop - sums.start))
        sums.finish()
    return sums.result


cdef class Accumulator(Owner):
    cdef DenseMatrix X, Y
    cdef const double[::1] weights
    cdef const int[::1] groups
    cdef int n_groups, width, block_rows, start, stop
    cdef Py_ssize_t ld
    cdef tuple result
    cdef Py_ssize_t[:, ::1] counts
    cdef double[:, ::1] totals
    cdef double[:, :, ::1] origins, means
    cdef double[:, :, :, ::1] products
    cdef double* blocks
    cdef WholeBlock whole
    cdef int* waiting  # by thread and group: a count, then the rows of the next block

    def __init__(self, DenseMatrix X, DenseMatrix Y, weights, groups, int n_groups, int parts):
        self.X, self.Y, self.weights, self.groups, self.n_groups = X, Y, weights, groups, n_groups
        self.width = X.p + Y.p
        self.block_rows = min(X.n, MOST_ROWS, max(FEWEST_ROWS, BLOCK_CELLS // self.width | 7))
        if seems_whole(X):
            self.block_rows = min(X.n, MOST_ROWS)
            self.whole = WholeBlock(X.p, Y.p, self.block_rows, parts)
        self.ld = spacing(self.block_rows + 1)
        shape = (parts, n_groups, self.width)
        self.result = (
            np.zeros(shape[:2], np.intp), np.zeros(shape[:2]), np.zeros(shape), np.zeros(shape),
            np.zeros((*shape, self.width)),
        )
        self.counts, self.totals, self.origins, self.means, self.products = self.result
        self.reserve(&self.blocks, parts * (self.width + 2) * self.ld * sizeof(double))
        self.zeros(&self.waiting, parts * n_groups * self.ld * sizeof(int))

    cdef void add_rows(self, int start, int stop, int part) noexcept nogil:
        cdef int* waiting
        cdef int row, group
        for row in range(start, stop):
            if self.weights[row] > 0:
                group = self.groups[row] if self.n_groups > 1 else 0
                waiting = self.waiting + (part * self.n_groups + group) * self.ld
                waiting[0] += 1
                waiting[waiting[0]] = row
                if waiting[0] == self.block_rows:
                    self.flush(part, group)
        for group in range(self.n_groups):
            self.flush(part, group)

    cdef void flush(self, int part, int group) noexcept nogil:
        """Merges the waiting rows: C += C_block + w_old w_block / (w_old + w_block) d d'.

        Here d is the difference of the two means. Its term rides along as one more row.
        """
        cdef int* waiting = self.waiting + (part * self.n_groups + group) * self.ld
        cdef Indices rows = Indices(waiting + 1, waiting[0])
        cdef double* block = self.blocks + part * (self.width + 2) * self.ld
        cdef double* unit_weights = block + self.width * self.ld
        cdef double* roots = unit_weights + self.ld
        cdef double* origin = &self.origins[part, group, 0]
        cdef double* mean = &self.means[part, group, 0]
        cdef double old = self.totals[part, group], new = 0, difference
        cdef int i, j, heaviest = 0
        if not rows.count:
            return
        waiting[0] = 0
        for i in range(rows.count):
            unit_weights[i] = self.weights[rows.at[i]]
            heaviest = i if unit_weights[i] > unit_weights[heaviest] else heaviest
            new += unit_weights[i]
        for i in range(rows.count):
            roots[i] = sqrt(unit_weights[i])
            unit_weights[i] /= new
        if old == 0:  # measuring from a row of the data keeps the digits of a large mean
            self.gather(Indices(rows.at + heaviest, 1), self.X.no_shift, self.Y.no_shift, origin, 1)
        self.gather(rows, origin, origin + self.X.p, block, self.ld)
        cdef bint exact = self.whole is not None and self.whole.take(block, rows.count, roots, part)
        for j in range(self.width):
            difference = kernel.centre(block + j * self.ld, unit_weights, roots, rows.count)
            difference -= mean[j]
            block[j * self.ld + rows.count] = sqrt(old * new / (old + new)) * difference
            mean[j] += new / (old + new) * difference
        if exact:
            self.whole.add_gram(block, rows.count, new, part, &self.products[part, group, 0, 0])
        else:
            add_gram(block, rows.count + 1, self.width, self.ld, &self.products[part, group, 0, 0])
        self.totals[part, group] = old + new
        self.counts[part, group] += rows.count

    cdef void finish(self) noexcept nogil:
        cdef double* products
        cdef double inverse
        cdef Py_ssize_t part, group, i, j, width = self.width
        for part in range(self.totals.shape[0]):
            for group in range(self.n_groups):
                products = &self.products[part, group, 0, 0]
                inverse = 1 / (self.totals[part, group] or 1)
                for i in range(width):
                    for j in range(i, width):
                        products[i * width + j] *= inverse
                        products[j * width + i] = products[i * width + j]

    cdef void gather(
        self, Indices rows, const double* x_shift, const double* y_shift, double* out, Py_ssize_t ld
    ) noexcept nogil:
        kernel.gather(self.X.cells, rows, Indices(self.X.counting, self.X.p), x_shift,
                      self.X.no_factor, out, ld)
        kernel.gather(self.Y.cells, rows, Indices(self.Y.counting, self.Y.p), y_shift,
                      self.Y.no_factor, out + self.X.p * ld, ld)


cdef void add_gram(
    const double* block, int n, Py_ssize_t width, Py_ssize_t ld, double* out
) noexcept nogil:
    """out += block.T @ block, on and above the diagonal, and in some entries below it."""
    cdef Py_ssize_t panel, top, left
    for panel in range((width + PANEL - 1) // PANEL):
        top = panel * PANEL
        for left in range(top, width, 8):
            kernel.cross(
                Lines(block + left * ld, ld, n, Indices(NULL, min(8, width - left))),
                block + top * ld, ld, min(PANEL, min(left + 8, width) - top),
                out + top * width + left, width,
            )


cdef void accumulate_part(void* sums, int part, int parts) noexcept nogil:
    cdef Py_ssize_t start = (<Accumulator> sums).start, count = (<Accumulator> sums).stop - start
    (<Accumulator> sums).add_rows(
        start + count * part // parts, start + count * (part + 1) // parts, part
    )
