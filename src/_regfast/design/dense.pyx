"""The design for dense X.

Held columns are packed, standardised, into one array. Once that would outgrow its budget they
are gathered from X again on each pass, a block of rows at a time.
"""

from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from _regfast.base.kernels cimport kernel
from _regfast.base.memory cimport spacing
from _regfast.base.table cimport Indices, Lines
from _regfast.base.team cimport MOST_THREADS, share
from _regfast.design.design cimport Column, Design, Pass, Terms
from _regfast.design.matrix cimport DenseMatrix
from _regfast.design.sketch cimport Sketch

cdef enum:
    BLOCK_CELLS = 60_000  # a block should stay in the second-level cache between its two reads,
    FEWEST_ROWS = 512  # but short runs of each column are slow to fetch
    MOST_ROWS = 2048
    FREE = -1


cdef class DenseDesign(Design):
    cdef DenseMatrix matrix
    cdef Sketch sketch
    cdef double budget
    cdef bint packed
    cdef double* store  # all rows if packed, else one block for each thread
    cdef int* column_at
    cdef int n_positions, first_free, block_rows
    cdef int* arrivals
    cdef int n_arrivals

    # The running job. Threads share the rows, and each sums its products into its own `partial`.
    cdef Pass* job
    cdef int n_vectors
    cdef Py_ssize_t n_products
    cdef double* partial
    cdef double[MOST_THREADS] losses

    def __init__(self, DenseMatrix matrix, rows, weights, mean, factor, centred, team, budget):
        super().__init__(matrix.array.shape, rows, weights, mean, factor, centred, team)
        self.matrix, self.budget, self.packed = matrix, budget, True
        self.block_rows = MOST_ROWS
        if matrix.codes:
            self.sketch = Sketch(matrix, rows, mean, factor, team)

    cdef int hold(self, const int* columns, int count, int* positions) except -1 nogil:
        cdef int k
        self.reserve(&self.column_at, (self.n_positions + count) * sizeof(int))
        self.reserve(&self.arrivals, count * sizeof(int))
        self.n_arrivals = 0
        for k in range(count):
            if self.position_of[columns[k]] == FREE:
                while self.first_free < self.n_positions and self.column_at[self.first_free] != FREE:
                    self.first_free += 1
                self.n_positions = max(self.n_positions, self.first_free + 1)
                self.column_at[self.first_free] = columns[k]
                self.position_of[columns[k]] = self.arrivals[self.n_arrivals] = self.first_free
                self.n_arrivals += 1
            positions[k] = self.position_of[columns[k]]
        if self.packed and self.n_positions * self.ld * sizeof(double) > self.budget:
            self.packed = False
            self.release(&self.store)
        self.block_rows = min(MOST_ROWS, max(FEWEST_ROWS, BLOCK_CELLS // self.n_positions // 8 * 8))
        return self.make_room()

    cdef int make_room(self) except -1 nogil:
        """Sizes the store, and fills in the arrivals if it is packed."""
        cdef size_t rows = self.ld if self.packed else self.team.size * spacing(self.block_rows)
        self.reserve(&self.store, rows * self.n_positions * sizeof(double))
        if self.packed:
            self.team.run(pack_task, <void*> self, 2.0 * self.n_arrivals * self.n)
        return 0

    cdef int pack(self) except -1 nogil:
        self.budget = INFINITY
        if not self.packed:
            self.packed, self.n_arrivals = True, self.n_positions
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
        cdef int start = share(self.n, part, parts), stop = share(self.n, part + 1, parts)
        cdef int first, run, k = 0
        while k < self.n_arrivals:
            first, run = self.arrivals[k], 1
            while k + run < self.n_arrivals and self.arrivals[k + run] == first + run:
                run += 1
            self.fill(first, run, start, stop, self.store + first * self.ld + start, self.ld)
            k += run

    cdef Lines block(self, int start, int stop, int part) noexcept nogil:
        """Rows [start, stop) of every held column; the caller chooses among them."""
        cdef Py_ssize_t ld = spacing(self.block_rows)
        if self.packed:
            return Lines(self.store + start, self.ld, stop - start, Indices(NULL, 0))
        cdef double* base = self.store + part * self.n_positions * ld
        self.fill(0, self.n_positions, start, stop, base, ld)
        return Lines(base, ld, stop - start, Indices(NULL, 0))

    cdef void pass_part(self, int part, int parts) noexcept nogil:
        """Takes this thread's rows through each stage that the job has, block by block."""
        cdef Pass* job = self.job
        cdef int k, start = share(self.n, part, parts), last = share(self.n, part + 1, parts), stop
        cdef double* products
        cdef Lines lines
        self.losses[part] = 0
        memset(self.partial + part * self.n_products, 0, self.n_products * sizeof(double))
        while start < last:
            stop = start + min(self.block_rows, last - start)
            lines = self.block(start, stop, part)
            for k in range(job.n_outputs if job.coefs else 0):
                lines.chosen = job.coefs[k].positions
                memset(job.eta + k * job.ld + start, 0, lines.length * sizeof(double))
                kernel.combine(lines, job.coefs[k].values, job.eta + k * job.ld + start)
            if job.link:
                self.losses[part] += job.link(job.context, start, stop)
            products = self.partial + part * self.n_products
            for k in range(job.n_outputs if job.pulls else 0):
                lines.chosen = job.pulls[k].positions
                kernel.cross(lines, job.residual + k * job.ld + start, job.ld, self.n_vectors,
                             products, lines.chosen.count)
                products += <Py_ssize_t> self.n_vectors * lines.chosen.count
            start = stop

    cdef double run_stages(self, Pass* job, int n_vectors) except? -1 nogil:
        cdef Py_ssize_t count, offset = 0, n_terms = 0
        cdef int k, part
        cdef double loss = 0
        self.job, self.n_vectors, self.n_products = job, n_vectors, 0
        for k in range(job.n_outputs):
            n_terms += job.coefs[k].positions.count if job.coefs else 0
            self.n_products += <Py_ssize_t> job.pulls[k].positions.count * n_vectors if job.pulls else 0
        cdef double work = self.n * (0.05 * n_terms + 0.04 * self.n_products + 2 * job.n_outputs)
        cdef int parts = self.team.parts(work)
        self.reserve(&self.partial, parts * self.n_products * sizeof(double))
        self.team.run(pass_task, <void*> self, work)
        for part in range(parts):
            loss += self.losses[part]
        for k in range(job.n_outputs if job.pulls else 0):
            count = <Py_ssize_t> job.pulls[k].positions.count * n_vectors
            memcpy(job.pulls[k].values, self.partial + offset, count * sizeof(double))
            for part in range(1, parts):
                kernel.axpy(1, self.partial + part * self.n_products + offset,
                            job.pulls[k].values, count)
            offset += count
        return loss

    cdef double run(self, Pass* job) except? -1 nogil:
        return self.run_stages(job, 1) if job.by_rows else Design.run(self, job)

    cdef int multiply(self, Terms coefs, double* out) except -1 nogil:
        cdef Pass job = Pass(1, &coefs, NULL, out, NULL, self.ld, NULL, NULL, True)
        self.run_stages(&job, 1)
        return 0

    cdef int correlate(
        self, Indices positions, const double* vectors, int count, double* out
    ) except -1 nogil:
        cdef Terms products = Terms(positions, out)
        cdef Pass job = Pass(1, NULL, &products, NULL, vectors, self.ld, NULL, NULL, True)
        self.run_stages(&job, count)
        return 0

    cdef void expand(self, int position, double* out) noexcept nogil:
        if self.packed:
            memcpy(out, self.store + position * self.ld, self.n * sizeof(double))
        else:
            self.fill(position, 1, 0, self.n, out, self.ld)

    cdef double read_cost(self) noexcept nogil:
        return 5 + 0.1 * self.n

    cdef double product_cost(self) noexcept nogil:
        return 1 + 0.022 * self.n

    cdef Column column(self, int position) noexcept nogil:
        return Column(self.store + position * self.ld, NULL, self.n, 0)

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
