"""The design for sparse X. Centring stays implicit, so no column gains entries needlessly."""

from libc.math cimport fabs, sqrt
from libc.string cimport memset

from _regfast.base.kernels cimport kernel
from _regfast.base.memory cimport padded
from _regfast.base.table cimport Compressed, Indices, LaneScan, Lines, Vectors
from _regfast.design.design cimport Column, ColumnValues, Design, Pass, column_add, column_dot
from _regfast.design.level_codes cimport LevelCodes
from _regfast.design.sparse_matrix cimport SparseMatrix, is_turn

cdef enum:
    TURN = 256  # columns that a thread scans at a time
    MANY_ROWS = 100000  # from here a pass by columns outgrows the cache, and level codes pay
    PANEL = 8  # full columns that share a pass over the rows

ctypedef struct Panel:  # some full columns from a list, which need no row numbers
    Lines lines
    int[PANEL] starts, places
    double[PANEL] values


cdef class SparseDesign(Design):
    cdef SparseMatrix matrix
    cdef LevelCodes codes
    cdef int* row_of  # the fit's row for each stored row, or -1
    cdef int n_held
    cdef Py_ssize_t* held_starts  # multiples of 4; columns are filled up with zeros
    cdef double* shifts
    cdef bint* is_full  # whether a held column has every row, in order
    cdef int* held_rows
    cdef double* held_values
    cdef Py_ssize_t n_entries
    cdef double* stored_residual
    cdef double* magnitudes  # at least weights @ |x| * factor
    cdef double residual_peak

    cdef Indices job_indices
    cdef const double* job_vectors
    cdef int job_count
    cdef Indices job_others
    cdef double* scattered  # zeros for each thread, between uses
    cdef double* masses
    cdef double* job_out
    cdef double* lane_rows  # the lanes of each row together, for each half of them
    cdef float* lane_residuals
    cdef LaneScan scan

    def __init__(self, SparseMatrix matrix, rows, weights, mean, factor, centred, team):
        cdef double shift, heaviest = 0
        cdef int i, j, count
        self.sparse = True
        super().__init__(matrix.array.shape, rows, weights, mean, factor, centred, team)
        self.matrix, self.n_bytes = matrix, 12.0 * matrix.values.shape[0]
        self.codes = LevelCodes(self)
        self.zeros(&self.held_starts, sizeof(Py_ssize_t))
        self.zeros(&self.stored_residual, self.n_stored * sizeof(double))
        self.reserve(&self.magnitudes, self.p * sizeof(double))
        self.reserve(&self.row_of, self.n_stored * sizeof(int))
        with nogil:
            memset(self.row_of, -1, self.n_stored * sizeof(int))
            for i in range(self.n):
                self.row_of[self.rows[i]] = i
                heaviest = max(heaviest, self.weights[i])
            for j in range(self.p):  # by Cauchy and Schwarz, as the uncentred squares sum to this
                shift = self.mean[j] * self.factor[j]
                count = matrix.starts[j + 1] - matrix.starts[j]
                self.magnitudes[j] = sqrt(min(count * heaviest, 1) * (1 + shift * shift))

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
        cdef bint outright = fabs(shift) > 1 or last - first == self.n_stored
        cdef size_t room = self.n_entries + (self.n if outright else last - first) + 3
        self.reserve(&self.held_starts, (self.n_held + 2) * sizeof(Py_ssize_t))
        self.reserve(&self.shifts, (self.n_held + 1) * sizeof(double))
        self.reserve(&self.is_full, (self.n_held + 1) * sizeof(bint))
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
        self.position_of[j], self.shifts[self.n_held] = self.n_held, shift
        self.is_full[self.n_held] = outright
        self.n_held += 1
        self.n_entries += count
        self.held_starts[self.n_held] = self.n_entries
        return 0

    cdef double read_cost(self) noexcept nogil:
        return 8 + 0.4 * self.n_entries / max(self.n_held, 1)

    cdef Column column(self, int position) noexcept nogil:
        cdef Py_ssize_t start = self.held_starts[position]
        return Column(self.held_values + start, self.held_rows + start,
                      self.held_starts[position + 1] - start, self.shifts[position], NULL)

    cdef int next_full(self, Indices positions, int* place, Panel* panel) noexcept nogil:
        """Takes the next few full columns from `place` on, with values of 0, and counts them."""
        cdef int count = 0
        while place[0] < positions.count and count < PANEL:
            if self.is_full[positions.at[place[0]]]:
                panel.starts[count] = self.held_starts[positions.at[place[0]]] // 4
                panel.places[count], panel.values[count], count = place[0], 0, count + 1
            place[0] += 1
        panel.lines = Lines(self.held_values, 4, self.n, Indices(&panel.starts[0], count))
        return count

    cdef double run(self, Pass* job) except? -1 nogil:
        if job.n_vectors == job.n_outputs == 1 and job.by_rows and job.link and (
            self.n_held > self.p
        ):
            if self.n >= MANY_ROWS and not self.codes.kinds:
                self.codes.encode(self.is_full)
            if self.codes.depth:
                return self.codes.run(job)
        if job.n_vectors == 1:
            return Design.run(self, job)
        self.reserve(&self.lane_rows, padded(self.n, 8) * job.n_vectors * sizeof(double))
        self.job = job
        self.team.run(spread_task, <void*> self, self.n_entries + 4.0 * self.n)
        self.link(job)
        return self.team.run(collect_task, <void*> self, self.n_entries + 4.0 * self.n)

    cdef void lanes_part(self, int part, int parts, bint spreading) noexcept nogil:
        """A vector of doubles holds half the lanes."""
        cdef Compressed held = Compressed(
            self.held_starts, self.held_rows, self.held_values, self.shifts
        )
        cdef const ColumnValues* columns = self.job.coefs if spreading else self.job.neg_grads
        cdef double* vectors = self.job.eta if spreading else <double*> self.job.residual
        cdef Py_ssize_t first, half, width = self.job.n_vectors // 2
        cdef Py_ssize_t count = columns.positions.count
        cdef Vectors by_coord, by_row
        cdef double* rows = self.lane_rows + min(part, 1) * width * padded(self.n, 8)
        for half in range(2):
            if half % parts == part:
                first = half * width
                by_coord = Vectors(columns.values + first * count, count, count, width)
                by_row = Vectors(vectors + first * self.ld, self.ld, self.n, width)
                if spreading:
                    kernel.spread(held, columns.positions, by_coord, rows, by_row)
                else:
                    kernel.collect(held, columns.positions, by_row, rows, by_coord)

    cdef void expand(self, int position, double* out) noexcept nogil:
        cdef double one = 1
        self.combine(ColumnValues(Indices(&position, 1), &one), out)

    cdef int multiply(self, ColumnValues coefs, double* out) except -1 nogil:
        self.combine(coefs, out)
        return 0

    cdef void combine(self, ColumnValues coefs, double* out) noexcept nogil:
        cdef double shift = 0
        cdef Column column
        cdef Panel panel
        cdef int k, i
        for k in range(coefs.positions.count):
            shift += coefs.values[k] * self.shifts[coefs.positions.at[k]]
        for i in range(self.n):
            out[i] = -shift
        for k in range(coefs.positions.count):
            if not self.is_full[coefs.positions.at[k]]:
                column = SparseDesign.column(self, coefs.positions.at[k])
                column_add(&column, coefs.values[k], out)
        k = 0
        while self.next_full(coefs.positions, &k, &panel):
            for i in range(panel.lines.chosen.count):
                panel.values[i] = coefs.values[panel.places[i]]
            kernel.combine(panel.lines, panel.values, out)

    cdef int correlate(
        self, Indices positions, const double* vectors, int count, double* out
    ) except -1 nogil:
        self.job_indices, self.job_vectors = positions, vectors
        self.job_count, self.job_out = count, out
        return self.team.run(correlate_task, <void*> self,
                             self.read_cost() * positions.count * count)

    cdef void correlate_part(self, int part, int parts) noexcept nogil:
        cdef int a, b, place, turn, count = self.job_indices.count
        cdef Panel panel
        cdef const double* vector
        cdef Column column
        cdef double total
        for b in range(self.job_count):
            vector = self.job_vectors + b * self.ld
            total = kernel.sum(vector, self.n)
            for a in range(count):
                if is_turn(a, part, parts) and not self.is_full[self.job_indices.at[a]]:
                    column = SparseDesign.column(self, self.job_indices.at[a])
                    self.job_out[<Py_ssize_t> b * count + a] = (
                        column_dot(&column, NULL, vector) - column.shift * total
                    )
            place = turn = 0
            while self.next_full(self.job_indices, &place, &panel):
                turn += 1
                if turn % parts == part:
                    kernel.cross(panel.lines, vector, 0, 1, panel.values, 0)
                    for a in range(panel.lines.chosen.count):
                        self.job_out[<Py_ssize_t> b * count + panel.places[a]] = panel.values[a]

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
            column = Column(values + start, rows + start, whole, 0, NULL)
            total = column_dot(&column, NULL, self.stored_residual)
            for entry in range(start + whole, starts[j + 1]):
                total += values[entry] * self.stored_residual[rows[entry]]
            self.job_out[k] = total * self.factor[j]

    cdef int bound_lanes(
        self, Vectors residuals, const double* scales, LaneScan scan
    ) except -1 nogil:
        cdef Py_ssize_t lane, width = residuals.count
        if not self.lane_residuals:
            self.zeros(&self.lane_residuals, (self.n_stored + 1) * width * sizeof(float))
        kernel.interleave(residuals, scales, &self.rows[0], self.lane_residuals, 1)
        for lane in range(width):
            self.lane_residuals[self.n_stored * width + lane] = scales[lane] * kernel.sum(
                residuals.base + lane * residuals.ld, self.n
            )
        scan.columns = Compressed(
            &self.matrix.starts[0], &self.matrix.rows[0], &self.matrix.values[0], NULL
        )
        scan.mean, scan.factor = &self.mean[0], &self.factor[0]
        scan.residuals, scan.n_rows = self.lane_residuals, self.n_stored
        scan.n_entries = self.matrix.starts[self.p]
        self.scan = scan
        return self.team.run(bounds_task, <void*> self, scan.n_entries + 5.0 * self.p)

    cdef void bounds_part(self, int part, int parts) noexcept nogil:
        cdef int turn
        for turn in range((self.p + TURN - 1) // TURN):
            if turn % parts == part:
                kernel.lane_bounds(&self.scan, turn * TURN, min(turn * TURN + TURN, self.p))


cdef void spread_task(void* design, int part, int parts) noexcept nogil:
    (<SparseDesign> design).lanes_part(part, parts, True)


cdef void collect_task(void* design, int part, int parts) noexcept nogil:
    (<SparseDesign> design).lanes_part(part, parts, False)


cdef void bounds_task(void* design, int part, int parts) noexcept nogil:
    (<SparseDesign> design).bounds_part(part, parts)


cdef void correlate_task(void* design, int part, int parts) noexcept nogil:
    (<SparseDesign> design).correlate_part(part, parts)


cdef void products_task(void* design, int part, int parts) noexcept nogil:
    (<SparseDesign> design).products_part(part, parts)


cdef void estimate_task(void* design, int part, int parts) noexcept nogil:
    (<SparseDesign> design).estimate_part(part, parts)
