"""The design for sparse X. Centring stays implicit, so no column gains entries needlessly."""

from libc.math cimport fabs
from libc.string cimport memset

import numpy as np

from _regfast.base.kernels cimport kernel
from _regfast.base.table cimport Indices
from _regfast.base.team cimport Team
from _regfast.design.design cimport Column, Design, Terms, column_add, column_dot

ctypedef struct Held:
    Py_ssize_t start
    int count  # a multiple of 4, filled up with zeros
    double shift


cdef inline bint is_turn(unsigned int k, int part, int parts) noexcept nogil:
    """Threads take short runs of columns in turns, since long columns tend to lie together."""
    return (k // 32 * 40503 & 0xffff) * parts >> 16 == part


cdef class SparseMatrix:
    """Wraps a validated CSC matrix of float64 that has no duplicate entries."""

    cdef readonly object array
    cdef const double[::1] values
    cdef const int[::1] rows
    cdef const Py_ssize_t[::1] starts

    def __init__(self, array):
        self.array = array
        self.values = np.ascontiguousarray(array.data)
        self.rows = np.ascontiguousarray(array.indices, dtype=np.intc)
        self.starts = np.ascontiguousarray(array.indptr, dtype=np.intp)

    def survey(self, weights, const double[:, ::1] probes, centred, for_screening, Team team):
        """Each column's mean, variance and two prints, under each row of `weights`."""
        cdef const double[::1] weight
        cdef double[:, ::1] out
        cdef double[2] probe_means
        cdef int j, n_rows
        result = np.empty((len(weights), 4, self.array.shape[1]))
        for fold_weights, fold_result in zip(weights, result):
            weight, out, n_rows = fold_weights, fold_result, np.count_nonzero(fold_weights)
            probe_means = (probes * fold_weights).sum(axis=1)
            with nogil:
                for j in range(out.shape[1]):
                    self.summarise(j, &weight[0], n_rows, &probes[0, 0], probes.shape[1],
                                   probe_means, &out[0, j], out.shape[1])
                team.poll()
        return result

    cdef void summarise(
        self, int j, const double* weights, int n_rows, const double* probes, int n,
        const double* probe_means, double* out, Py_ssize_t ld,
    ) noexcept nogil:
        cdef double mean = 0, stored_weight = 0, origin = 0, squares = 0, weighted
        cdef double[2] prints = [0, 0], stored_probes = [0, 0]
        cdef Py_ssize_t entry
        cdef int row, k, n_stored = 0
        for entry in range(self.starts[j], self.starts[j + 1]):
            if weights[self.rows[entry]] > 0:
                n_stored += 1
                origin = self.values[entry]
        cdef bint full = n_stored == n_rows
        if not full:
            origin = 0
        for entry in range(self.starts[j], self.starts[j + 1]):
            mean += weights[self.rows[entry]] * (self.values[entry] - origin)
        mean += origin
        for entry in range(self.starts[j], self.starts[j + 1]):
            row = self.rows[entry]
            weighted = weights[row] * (self.values[entry] - mean)
            squares += weighted * (self.values[entry] - mean)
            stored_weight += weights[row]
            for k in range(2):
                prints[k] += weighted * probes[<Py_ssize_t> k * n + row]
                stored_probes[k] += weights[row] * probes[<Py_ssize_t> k * n + row]
        # Each row without an entry deviates by -mean.
        out[0] = mean
        out[ld] = squares if full else squares + max(1 - stored_weight, 0) * mean * mean
        for k in range(2):
            weighted = 0 if full else -mean * (probe_means[k] - stored_probes[k])
            out[(2 + k) * ld] = prints[k] + weighted


cdef class SparseDesign(Design):
    cdef SparseMatrix matrix
    cdef int* row_of  # the fit's row for each stored row, or -1
    cdef Held* held
    cdef int n_held
    cdef int* held_rows
    cdef double* held_values
    cdef Py_ssize_t n_entries
    cdef double* stored_residual
    cdef double* magnitudes
    cdef double residual_peak

    cdef Indices job_indices
    cdef const double* job_vectors
    cdef int job_count
    cdef Indices job_others
    cdef double* scattered  # zeros for each thread, between uses
    cdef double* masses
    cdef double* job_out

    def __init__(self, SparseMatrix matrix, rows, weights, mean, factor, centred, team):
        cdef Py_ssize_t entry
        cdef int i, j
        super().__init__(matrix.array.shape, rows, weights, mean, factor, centred, team)
        self.matrix = matrix
        self.zeros(&self.stored_residual, self.n_stored * sizeof(double))
        self.zeros(&self.magnitudes, self.p * sizeof(double))
        self.reserve(&self.row_of, self.n_stored * sizeof(int))
        with nogil:
            memset(self.row_of, -1, self.n_stored * sizeof(int))
            for i in range(self.n):
                self.row_of[self.rows[i]] = i
                self.stored_residual[self.rows[i]] = self.weights[i]
            for j in range(self.p):
                for entry in range(matrix.starts[j], matrix.starts[j + 1]):
                    self.magnitudes[j] += (
                        fabs(matrix.values[entry]) * self.stored_residual[matrix.rows[entry]]
                    )
                self.magnitudes[j] *= self.factor[j]

    cdef int hold(self, const int* columns, int count, int* positions) except -1 nogil:
        cdef int k
        for k in range(count):
            if self.position_of[columns[k]] < 0:
                self.append(columns[k])
            positions[k] = self.position_of[columns[k]]
        return 0

    cdef int append(self, int j) except -1 nogil:
        cdef Py_ssize_t entry, first = 0, last = 0
        cdef double shift = -1
        cdef int row, count = 0
        if j < self.p:
            first, last = self.matrix.starts[j], self.matrix.starts[j + 1]
            shift = self.mean[j] * self.factor[j]
        # A mean above the spread would cancel, but its column is mostly full: centre it outright.
        cdef bint outright = fabs(shift) > 1
        cdef size_t room = self.n_entries + (self.n if outright else last - first) + 3
        self.reserve(&self.held, (self.n_held + 1) * sizeof(Held))
        self.reserve(&self.held_rows, room * sizeof(int))
        self.reserve(&self.held_values, room * sizeof(double))
        cdef int* rows = self.held_rows + self.n_entries
        cdef double* values = self.held_values + self.n_entries
        if outright:
            for row in range(self.n):
                rows[row], values[row] = row, -shift
            count, shift = self.n, 0
        for entry in range(first, last):
            row = self.row_of[self.matrix.rows[entry]]
            if row >= 0 and outright:
                values[row] = (self.matrix.values[entry] - self.mean[j]) * self.factor[j]
            elif row >= 0:
                rows[count], values[count] = row, self.matrix.values[entry] * self.factor[j]
                count += 1
        while count % 4:
            rows[count], values[count] = (self.n_entries + count) % self.n, 0
            count += 1
        self.held[self.n_held] = Held(self.n_entries, count, shift)
        self.position_of[j] = self.n_held
        self.n_held += 1
        self.n_entries += count
        return 0

    cdef double read_cost(self) noexcept nogil:
        return 8 + 0.4 * self.n_entries / max(self.n_held, 1)

    cdef Column column(self, int position) noexcept nogil:
        cdef Held held = self.held[position]
        return Column(
            self.held_values + held.start, self.held_rows + held.start, held.count, held.shift
        )

    cdef void expand(self, int position, double* out) noexcept nogil:
        cdef double one = 1
        self.combine(Terms(Indices(&position, 1), &one), out)

    cdef int multiply(self, Terms coefs, double* out) except -1 nogil:
        self.combine(coefs, out)
        return 0

    cdef void combine(self, Terms coefs, double* out) noexcept nogil:
        cdef double shift = 0
        cdef Column column
        cdef int k, i
        for k in range(coefs.positions.count):
            shift += coefs.values[k] * self.held[coefs.positions.at[k]].shift
        for i in range(self.n):
            out[i] = -shift
        for k in range(coefs.positions.count):
            column = SparseDesign.column(self, coefs.positions.at[k])
            column_add(&column, coefs.values[k], out)

    cdef int correlate(
        self, Indices positions, const double* vectors, int count, double* out
    ) except -1 nogil:
        self.job_indices, self.job_vectors = positions, vectors
        self.job_count, self.job_out = count, out
        return self.team.run(correlate_task, <void*> self,
                             self.read_cost() * positions.count * count)

    cdef void correlate_part(self, int part, int parts) noexcept nogil:
        cdef int a, b, count = self.job_indices.count
        cdef const double* vector
        cdef Column column
        cdef double total
        for b in range(self.job_count):
            vector = self.job_vectors + b * self.ld
            total = kernel.sum(vector, self.n)
            for a in range(count):
                if is_turn(a, part, parts):
                    column = SparseDesign.column(self, self.job_indices.at[a])
                    self.job_out[<Py_ssize_t> b * count + a] = (
                        column_dot(&column, NULL, vector) - column.shift * total
                    )

    cdef int products(
        self, Indices positions, Indices others, int diagonal, const double* weights, double* out
    ) except -1 nogil:
        cdef Column column
        cdef int a
        if not self.scattered:
            self.zeros(&self.scattered, self.team.size * self.ld * sizeof(double))
        self.reserve(&self.masses, positions.count * sizeof(double))
        for a in range(positions.count):
            column = SparseDesign.column(self, positions.at[a])
            self.masses[a] = column_dot(&column, NULL, weights)
        self.job_indices, self.job_others, self.job_count = positions, others, diagonal
        self.job_vectors, self.job_out = weights, out
        return self.team.run(products_task, <void*> self,
                             self.read_cost() * positions.count * others.count)

    cdef void products_part(self, int part, int parts) noexcept nogil:
        cdef const double* weights = self.job_vectors
        cdef double* weighted = self.scattered + part * self.ld
        cdef double centred_mass, total = kernel.sum(weights, self.n)
        cdef Py_ssize_t count = self.job_indices.count
        cdef Column column, other
        cdef int a, b, i
        for b in range(self.job_others.count):
            if b % parts != part:
                continue
            other = SparseDesign.column(self, self.job_others.at[b])
            centred_mass = column_dot(&other, NULL, weights) - other.shift * total
            for i in range(other.count):
                weighted[other.rows[i]] += other.values[i] * weights[other.rows[i]]
            for a in range(min(count, self.job_count + b + 1)):
                column = SparseDesign.column(self, self.job_indices.at[a])
                self.job_out[b * count + a] = column_dot(&column, NULL, weighted) - (
                    other.shift * self.masses[a] + column.shift * centred_mass
                )
            for i in range(other.count):
                weighted[other.rows[i]] = 0

    cdef double mean_magnitude(self, int column) noexcept nogil:
        return min(self.magnitudes[column], 1)

    cdef int observe(self, const double* residual) except -1 nogil:
        cdef double peak = 0
        cdef int i
        for i in range(self.n):
            self.stored_residual[self.rows[i]] = residual[i]
            peak = max(peak, fabs(residual[i]) / self.weights[i])
        self.residual_peak = peak
        return 0

    cdef int estimate(
        self, Indices columns, bint fine, double* values, double* errors
    ) except -1 nogil:
        cdef int k
        self.job_indices, self.job_out = columns, values
        for k in range(columns.count):  # rounding, which matters if the mean dwarfs the spread
            errors[k] = 1e-14 * self.magnitudes[columns.at[k]] * self.residual_peak
        return self.team.run(estimate_task, <void*> self, 30.0 * columns.count)

    cdef void estimate_part(self, int part, int parts) noexcept nogil:
        cdef const double* values = &self.matrix.values[0]
        cdef const int* rows = &self.matrix.rows[0]
        cdef const Py_ssize_t* starts = &self.matrix.starts[0]
        cdef Py_ssize_t entry, start, whole
        cdef Column column
        cdef int k, j, count = self.job_indices.count
        cdef double total
        for k in range(count):
            if not is_turn(k, part, parts):
                continue
            j = self.job_indices.at[k]
            start = starts[j]
            whole = (starts[j + 1] - start) // 4 * 4
            column = Column(values + start, rows + start, whole, 0)
            total = column_dot(&column, NULL, self.stored_residual)
            for entry in range(start + whole, starts[j + 1]):
                total += values[entry] * self.stored_residual[rows[entry]]
            self.job_out[k] = total * self.factor[j]


cdef void correlate_task(void* design, int part, int parts) noexcept nogil:
    (<SparseDesign> design).correlate_part(part, parts)


cdef void products_task(void* design, int part, int parts) noexcept nogil:
    (<SparseDesign> design).products_part(part, parts)


cdef void estimate_task(void* design, int part, int parts) noexcept nogil:
    (<SparseDesign> design).estimate_part(part, parts)
