"""The design for dense X.

Held columns are packed, standardised, into one array. Once that would outgrow its budget they
are gathered from X again on each pass, a block of rows at a time.
"""

from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from _regfast.base.kernels cimport kernel
from _regfast.base.memory cimport spacing
from _regfast.base.table cimport Indices, Lines, Vectors
from _regfast.base.team cimport part_start
from _regfast.design.byte_sketch cimport ByteSketch
from _regfast.design.design cimport Column, ColumnValues, Design, Pass
from _regfast.design.in_place cimport InPlace
from _regfast.design.matrix cimport DenseMatrix
from _regfast.design.outputs cimport SideBySide
from _regfast.design.sketch cimport Sketch

cdef enum:
    BLOCK_CELLS = 60_000  # a block should stay in the second-level cache between its two reads,
    FEWEST_ROWS = 512  # but short runs of each column are slow to fetch
    MOST_ROWS = 2048
    RUN_CELLS = 30_000  # of the linear predictors in a block,
    RUN_ROWS = 128  # unless that leaves fewer rows than this
    TILE = 24  # weighted columns that meet the others together
    FREE = -1


cdef class DenseDesign(Design):
    cdef DenseMatrix matrix
    cdef Sketch sketch
    cdef SideBySide outputs
    cdef InPlace in_place
    cdef double budget
    cdef bint in_order  # positions are column numbers, so whole rows of X can be read
    cdef double* store  # all rows if packed, else one block for each thread
    cdef int* column_at
    cdef int n_positions, n_held, first_free, block_rows
    cdef int* arrivals
    cdef int n_arrivals

    # The running job. Threads share the rows, and each sums its products into its own `partial`.
    cdef Indices job_positions, job_others
    cdef int job_diagonal
    cdef bint is_in_place
    cdef const double* job_weights
    cdef double* tiles
    cdef Py_ssize_t n_products
    cdef double* partial

    def __init__(self, DenseMatrix matrix, rows, weights, mean, factor, centred, team, budget):
        super().__init__(matrix.array.shape, rows, weights, mean, factor, centred, team)
        self.matrix, self.budget, self.n_bytes = matrix, budget, matrix.array.nbytes
        self.block_rows, self.outputs = MOST_ROWS, SideBySide()
        self.in_order = self.p <= self.n and self.p * self.ld * sizeof(double) > budget
        self.packs_freely = not self.in_order
        if self.in_order:
            self.in_place = InPlace(matrix, rows, mean, factor)
            self.n_positions, self.patchy_field = self.p + 1, &self.store
            self.reserve(&self.column_at, self.n_positions * sizeof(int))
            memset(self.column_at, FREE, self.n_positions * sizeof(int))
        if matrix.has_bytes:
            self.sketch = ByteSketch(matrix, rows, weights, mean, factor, team)
        elif matrix.codes:
            self.sketch = Sketch(matrix, rows, mean, factor, team)

    cdef int hold(self, const int* columns, int count, int* positions) except -1 nogil:
        cdef int k
        self.reserve(&self.column_at, (self.n_positions + count) * sizeof(int))
        self.reserve(&self.arrivals, count * sizeof(int))
        self.n_arrivals = 0
        for k in range(count):
            if self.position_of[columns[k]] == FREE:
                self.arrivals[self.n_arrivals] = self.place(columns[k])
                self.n_arrivals += 1
            positions[k] = self.position_of[columns[k]]
        if not self.streams and self.n_held * self.ld * sizeof(double) > self.budget:
            self.streams = True
            self.release(&self.store)
        if self.streams and self.in_order and self.matrix.cells.column_stride == 1:
            for k in range(self.p):
                self.column_at[k] = k
        self.block_rows = min(MOST_ROWS, max(FEWEST_ROWS, BLOCK_CELLS // self.n_held // 8 * 8))
        return self.make_room()

    cdef int place(self, int column) noexcept nogil:
        cdef int position = column
        if not self.in_order:
            while self.first_free < self.n_positions and self.column_at[self.first_free] != FREE:
                self.first_free += 1
            position, self.n_positions = self.first_free, max(self.n_positions, self.first_free + 1)
        self.column_at[position], self.position_of[column] = column, position
        self.n_held += 1
        return position

    cdef int make_room(self) except -1 nogil:
        """Sizes the store, and fills in the arrivals if it is packed."""
        cdef size_t rows = self.team.size * spacing(self.block_rows) if self.streams else self.ld
        self.reserve(&self.store, rows * self.n_positions * sizeof(double))
        if not self.streams:
            self.team.run(pack_task, <void*> self, 2.0 * self.n_arrivals * self.n)
        return 0

    cdef int pack(self) except -1 nogil:
        self.budget = INFINITY
        if self.streams:
            self.streams, self.n_arrivals = False, self.n_positions
            self.reserve(&self.arrivals, self.n_positions * sizeof(int))
            for k in range(self.n_positions):
                self.arrivals[k] = k
            self.make_room()
        return 0

    cdef int keep_only(self, const int* positions, int count) except -1 nogil:
        cdef int k
        cdef int* kept
        self.zeros(&self.arrivals, self.n_positions * sizeof(int))
        kept = self.arrivals
        for k in range(count):
            kept[positions[k]] = True
        for k in range(self.n_positions):
            if not kept[k] and self.column_at[k] != FREE:
                self.n_held -= self.position_of[self.column_at[k]] != FREE
                self.position_of[self.column_at[k]] = self.column_at[k] = FREE
        self.first_free = 0
        return 0

    cdef void fill(
        self, int first, int count, int start, int stop, double* out, Py_ssize_t ld
    ) noexcept nogil:
        """Writes rows [start, stop) of the columns at `count` positions from `first` on."""
        cdef const int* columns = self.column_at + first
        cdef int i, run, k = 0
        while k < count and start < stop:
            run = 0
            while k + run < count and FREE < columns[k + run] < self.p:
                run += 1
            if run:
                kernel.gather(self.matrix.cells, Indices(&self.rows[start], stop - start),
                              Indices(columns + k, run), &self.mean[0], &self.factor[0],
                              out + k * ld, ld)
            elif columns[k] == self.p:
                for i in range(stop - start):
                    out[k * ld + i] = 1
            k += max(run, 1)

    cdef void pack_part(self, int part, int parts) noexcept nogil:
        cdef int start = part_start(self.n, part, parts), stop = part_start(self.n, part + 1, parts)
        cdef int first, run, k = 0
        while k < self.n_arrivals:
            first, run = self.arrivals[k], 1
            while k + run < self.n_arrivals and self.arrivals[k + run] == first + run:
                run += 1
            self.fill(first, run, start, stop, self.store + first * self.ld + start, self.ld)
            k += run

    cdef Lines block(self, int start, int stop, int part) noexcept nogil:
        """Rows [start, stop) of the held columns; the caller chooses among them."""
        cdef Py_ssize_t position, ld = spacing(self.block_rows)
        cdef int k
        if not self.streams:
            return Lines(self.store + start, self.ld, stop - start, Indices(NULL, 0))
        cdef double* base = self.store + part * self.n_positions * ld
        if not self.job or self.job.coefs or self.job.neg_grads.positions.count > self.n_held // 8:
            self.fill(0, self.n_positions, start, stop, base, ld)
        else:  # just a few are wanted
            for k in range(self.job.neg_grads.positions.count):
                position = self.job.neg_grads.positions.at[k]
                self.fill(position, 1, start, stop, base + position * ld, ld)
        return Lines(base, ld, stop - start, Indices(NULL, 0))

    cdef void pass_part(self, int part, int parts) noexcept nogil:
        cdef int start = part_start(self.n, part, parts), stop
        cdef int last = part_start(self.n, part + 1, parts), rows = FEWEST_ROWS
        cdef double* products = self.partial + part * self.n_products
        if self.job:
            rows = self.in_place.block_rows if self.is_in_place else self.block_rows
        if self.job and self.job.link:  # its vectors should stay in the cache too
            rows = min(rows, max(RUN_ROWS, RUN_CELLS // self.job.n_outputs // self.job.n_vectors))
        self.losses[part] = 0
        memset(products, 0, self.n_products * sizeof(double))
        while start < last:
            stop = start + min(rows // 8 * 8, last - start)
            if not self.job:
                self.weighted_products(self.block(start, stop, part), start, part, products)
            elif self.is_in_place:
                self.losses[part] += self.in_place.stages(self.job, start, stop, part, products)
            else:
                self.losses[part] += self.stages(self.block(start, stop, part), start, part)
            start = stop

    cdef double stages(self, Lines lines, int start, int part) noexcept nogil:
        """Takes a block through each stage that the job has, and returns its loss."""
        cdef Pass* job = self.job
        cdef double* products = self.partial + part * self.n_products
        cdef double loss = 0
        cdef int k, count
        for k in range(job.n_outputs if job.coefs else 0):
            lines.chosen, count = job.coefs[k].positions, job.coefs[k].positions.count
            if job.n_vectors > 1:
                kernel.combine_many(lines, Vectors(job.coefs.values, count, count, job.n_vectors),
                                    Vectors(job.eta + start, job.ld, lines.length, job.n_vectors),
                                    0)
            else:
                memset(job.eta + k * job.ld + start, 0, lines.length * sizeof(double))
                kernel.combine(lines, job.coefs[k].values, job.eta + k * job.ld + start)
        if job.link:
            loss = job.link(job.context, start, start + lines.length, part)
        for k in range(job.n_outputs if job.neg_grads else 0):
            lines.chosen = job.neg_grads[k].positions
            kernel.cross(lines, job.residual + k * job.ld + start, job.ld, job.n_vectors,
                         products, lines.chosen.count)
            products += <Py_ssize_t> job.n_vectors * lines.chosen.count
        return loss

    cdef void weighted_products(
        self, Lines lines, int start, int part, double* products
    ) noexcept nogil:
        cdef Py_ssize_t ld = spacing(self.block_rows), count = self.job_positions.count
        cdef double* tile = self.tiles + part * TILE * ld
        cdef int b, width, first = 0
        while first < self.job_others.count:
            # A narrow tile wastes less above the diagonal while the rows are short.
            width = min(TILE, max(3, (self.job_diagonal + first) // 12 * 3))
            width = min(width, self.job_others.count - first)
            for b in range(width):
                kernel.multiply(lines.base + self.job_others.at[first + b] * lines.ld,
                                self.job_weights + start, tile + b * ld, lines.length)
            lines.chosen.at = self.job_positions.at
            lines.chosen.count = min(count, self.job_diagonal + first + width)
            kernel.cross(lines, tile, ld, width, products + first * count, count)
            first += width

    cdef double over_blocks(self, double work) except? -1 nogil:
        """Runs the job, leaves the sums of its products in `partial`, and returns its loss."""
        cdef int part, parts = self.team.parts(work)
        self.reserve(&self.partial, parts * self.n_products * sizeof(double))
        self.team.run(pass_task, <void*> self, work)
        for part in range(1, parts):
            self.losses[0] += self.losses[part]
            kernel.axpy(1, self.partial + part * self.n_products, self.partial, self.n_products)
        return self.losses[0]

    cdef double run_stages(self, Pass* job) except? -1 nogil:
        cdef Py_ssize_t count, offset = 0, n_coefs = 0
        cdef int k, n_vectors = job.n_vectors
        self.job, self.n_products = job, 0
        for k in range(job.n_outputs if job.coefs else 0):
            n_coefs += job.coefs[k].positions.count
        for k in range(job.n_outputs if job.neg_grads else 0):
            self.n_products += <Py_ssize_t> job.neg_grads[k].positions.count * n_vectors
        cdef double work = 0.05 * n_coefs + 0.04 * self.n_products + 2 * job.n_outputs * n_vectors
        self.is_in_place = self.streams and self.in_order and (
            self.in_place.takes(job, self.team.size)
        )
        if self.is_in_place:
            self.n_products = n_vectors * self.in_place.ld
        cdef double loss = self.over_blocks(self.n * work)
        if self.is_in_place:
            self.in_place.finish(job, self.partial)
            return loss
        for k in range(job.n_outputs if job.neg_grads else 0):
            count = <Py_ssize_t> job.neg_grads[k].positions.count * n_vectors
            memcpy(job.neg_grads[k].values, self.partial + offset, count * sizeof(double))
            offset += count
        return loss

    cdef int products(
        self, Indices positions, Indices others, int diagonal, const double* weights, double* out
    ) except -1 nogil:
        self.job, self.job_positions, self.job_others = NULL, positions, others
        self.job_diagonal, self.job_weights = diagonal, weights
        self.n_products = <Py_ssize_t> positions.count * others.count
        self.reserve(&self.tiles, self.team.size * TILE * spacing(self.block_rows) * sizeof(double))
        self.over_blocks(self.product_cost() * (self.n_products + positions.count))
        memcpy(out, self.partial, self.n_products * sizeof(double))
        return 0

    cdef double run(self, Pass* job) except? -1 nogil:
        if not job.by_rows:
            return Design.run(self, job)
        if job.n_outputs == 1 or not self.outputs.gather(job, self.n_positions):
            return self.run_stages(job)
        cdef double loss = self.run_stages(&self.outputs.job)
        self.outputs.scatter(job)
        return loss

    cdef int multiply(self, ColumnValues coefs, double* out) except -1 nogil:
        cdef Pass job = Pass(1, 1, &coefs, NULL, out, NULL, self.ld, NULL, NULL, True)
        self.run_stages(&job)
        return 0

    cdef int correlate(
        self, Indices positions, const double* vectors, int count, double* out
    ) except -1 nogil:
        cdef ColumnValues products = ColumnValues(positions, out)
        cdef Pass job = Pass(1, count, NULL, &products, NULL, vectors, self.ld, NULL, NULL, True)
        self.run_stages(&job)
        return 0

    cdef void expand(self, int position, double* out) noexcept nogil:
        if self.streams:
            self.fill(position, 1, 0, self.n, out, self.ld)
        else:
            memcpy(out, self.store + position * self.ld, self.n * sizeof(double))

    cdef double read_cost(self) noexcept nogil:
        return 5 + (0.2 if self.streams else 0.1) * self.n

    cdef double pass_cost(self, int n_coefs, int n_outputs) noexcept nogil:
        cdef double by_output = Design.pass_cost(self, n_coefs, n_outputs)
        cdef double together = Design.pass_cost(self, self.n_held, 1) + (
            2.0 * self.n_held * n_outputs * self.product_cost()
        )
        return min(by_output, together)

    cdef double visit_cost(self) noexcept nogil:
        """Set high, as dense columns tend to be correlated and to need many sweeps."""
        return 10 + 2 * self.read_cost()

    cdef double product_cost(self) noexcept nogil:
        return 1 + 0.022 * self.n

    cdef Column column(self, int position) noexcept nogil:
        return Column(self.store + position * self.ld, NULL, self.n, 0, NULL)

    cdef int observe(self, const double* residual) except -1 nogil:
        return self.sketch.observe(residual)

    cdef int estimate(
        self, Indices columns, bint fine, double* values, double* errors
    ) except -1 nogil:
        return self.sketch.estimate(columns, fine, values, errors)


cdef void pack_task(void* design, int part, int parts) noexcept nogil:
    (<DenseDesign> design).pack_part(part, parts)


cdef void pass_task(void* design, int part, int parts) noexcept nogil:
    (<DenseDesign> design).pass_part(part, parts)
