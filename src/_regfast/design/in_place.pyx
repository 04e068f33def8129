"""A pass over a tall X of doubles as it lies, where copying each block would take as long again.

The means and scales move into the coefficients. That costs the digits of mean / spread, so a pass
with a column that is far from centred is declined.
"""

from libc.math cimport fabs

from _regfast.base.kernels cimport kernel
from _regfast.base.memory cimport spacing
from _regfast.base.table cimport FLOAT64, Indices, Vectors
from _regfast.design.matrix cimport DenseMatrix

cdef enum:
    BLOCK_CELLS = 25_000
    FEWEST_ROWS = 32
    COLUMN_RUN = 256  # rows at a time, if X is stored by columns

cdef double MOST_SHIFT = 30  # a column's mean over its spread


cdef class InPlace(Owner):
    """Positions must be column numbers, with the intercept at p."""

    def __init__(self, DenseMatrix matrix, rows, mean, factor):
        self.rows, self.mean, self.factor, self.p = rows, mean, factor, matrix.p
        self.ld, self.by_rows = spacing(self.p + 1), matrix.cells.column_stride == 1
        self.is_possible = matrix.cells.cell == FLOAT64 and (
            self.by_rows or matrix.cells.row_stride == 1 and len(rows) == matrix.n
        )
        self.lines.base = <const double*> matrix.cells.data
        self.lines.ld = matrix.cells.row_stride if self.by_rows else matrix.cells.column_stride
        self.block_rows = max(FEWEST_ROWS, BLOCK_CELLS // self.p // 8 * 8)
        if not self.by_rows:
            self.block_rows = max(self.block_rows, COLUMN_RUN)

    cdef bint takes(self, const Pass* job, int n_threads) except -1 nogil:
        """Whether the job has both products, on most columns. If so, scales its coefficients."""
        if not (self.is_possible and job.n_outputs == 1 and job.coefs and job.neg_grads):
            return False
        cdef Indices wanted = job.neg_grads.positions, given = job.coefs.positions
        cdef double* coefs
        cdef Py_ssize_t a, b, j
        for a in range(wanted.count):
            j = wanted.at[a]
            if j < self.p and fabs(self.mean[j]) * self.factor[j] > MOST_SHIFT:
                return False
        if 2 * wanted.count < self.p:
            return False
        self.zeros(&self.coefs, job.n_vectors * self.ld * sizeof(double))
        self.reserve(&self.spare, n_threads * job.n_vectors * self.ld * sizeof(double))
        for b in range(job.n_vectors):
            coefs = self.coefs + b * self.ld
            for a in range(given.count):
                j = given.at[a]
                coefs[j] += job.coefs.values[b * given.count + a] * (
                    self.factor[j] if j < self.p else 1
                )
            coefs[self.p] -= kernel.dot(coefs, &self.mean[0], self.p)
        return True

    cdef double stages(
        self, const Pass* job, int start, int stop, int part, double* sums
    ) noexcept nogil:
        """Adds these rows' products with the residuals to `sums`, and returns their loss."""
        cdef int b, i, count = stop - start, width = job.n_vectors
        cdef Vectors eta = Vectors(job.eta + start, job.ld, count, width)
        cdef Vectors residual = Vectors(<double*> job.residual + start, job.ld, count, width)
        cdef Vectors spare = Vectors(self.spare + part * width * self.ld, self.ld, self.p, width)
        cdef Lines lines = self.lines
        if self.by_rows:
            lines.length, lines.chosen = self.p, Indices(&self.rows[start], count)
        else:
            lines = Lines(lines.base + start, lines.ld, count, Indices(NULL, self.p))
            kernel.combine_many(lines, Vectors(self.coefs, self.ld, self.p, width), eta, count)
        for b in range(width):
            for i in range(count):
                eta.base[b * eta.ld + i] = self.coefs[b * self.ld + self.p] + (
                    0 if self.by_rows else eta.base[b * eta.ld + i]
                )
        if self.by_rows:
            kernel.cross(lines, self.coefs, self.ld, width, eta.base, eta.ld)
        cdef double loss = job.link(job.context, start, stop, part)
        if self.by_rows:
            kernel.combine_many(lines, residual, spare, count * lines.ld)
        else:
            kernel.cross(lines, residual.base, residual.ld, width, sums, self.ld)
        for b in range(width):
            kernel.axpy(1, spare.base + b * self.ld, sums + b * self.ld, self.p * self.by_rows)
            sums[b * self.ld + self.p] += kernel.sum(residual.base + b * residual.ld, count)
        return loss

    cdef void finish(self, const Pass* job, const double* sums) noexcept nogil:
        cdef Indices wanted = job.neg_grads.positions
        cdef Py_ssize_t a, b, j
        for b in range(job.n_vectors):
            for a in range(wanted.count):
                j = wanted.at[a]
                job.neg_grads.values[b * wanted.count + a] = sums[j] if j == self.p else (
                    (sums[j] - self.mean[j] * sums[self.p]) * self.factor[j]
                )
            sums += self.ld
