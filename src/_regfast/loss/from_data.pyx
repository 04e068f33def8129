"""A family's loss on a design's rows."""

cimport cython
from libc.string cimport memcpy, memmove

from _regfast.base.kernels cimport kernel
from _regfast.base.table cimport Side
from _regfast.base.team cimport part_start
from _regfast.design.design cimport Design, Pass
from _regfast.family.family cimport Family
from _regfast.penalty.working_set cimport DEPTH, Coordinate

cdef enum:
    CHUNK = 256  # rows of the Hessian computed in one pass over the held columns
    DENSE_CHUNK = 24  # the same, where each needs a weighted vector of its own

cdef double LINK_COST = 2  # nanoseconds for each row and output


cdef double link(void* family, int start, int stop, int part) noexcept nogil:
    return (<Family> family).evaluate(start, stop)


cdef double bend(void* loss, int start, int stop, int part) noexcept nogil:
    (<DataLoss> loss).family.bend(start, stop - start, (<DataLoss> loss).vectors)
    return 0


@cython.final
cdef class DataLoss(Loss):
    """If `screened`, columns will join late, so the residuals of past solutions are kept."""

    def __init__(self, Design design, Family family, bint screened):
        super().__init__(design.n, design.p, family.n_outputs, family.quadratic)
        self.design, self.family, self.screened = design, family, screened
        self.reserve(&self.columns, 2 * self.n_outputs * sizeof(ColumnValues))

    cdef int list_columns(self, int start, int stop, const double* moves=NULL) except -1 nogil:
        """Sorts coordinates [start, stop) by output into `columns`, then the non-zeros again.

        Their values are the `moves`, or else the coefficients.
        """
        cdef double value
        cdef const Coordinate* coords = self.working.coords
        cdef size_t capacity = 2 * (stop - start)
        cdef int k, i, place, count = 0, n_outputs = self.n_outputs
        cdef ColumnValues* columns = self.columns
        self.reserve(&self.coord_numbers, capacity * sizeof(int))
        self.reserve(&self.positions, capacity * sizeof(int))
        self.reserve(&self.values, capacity * sizeof(double))
        for k in range(2 * n_outputs):
            columns[k].positions.count = 0 if n_outputs > 1 else stop - start
        for i in range(start, stop if n_outputs > 1 else start):
            columns[coords[i].output].positions.count += 1
            columns[n_outputs + coords[i].output].positions.count += 1
        for k in range(2 * n_outputs):
            place, count = count, count + columns[k].positions.count
            columns[k] = ColumnValues(Indices(self.positions + place, 0), self.values + place)
        for i in range(start, stop):
            value = moves[i] if moves else coords[i].coef
            for k in range(1 + (value != 0)):
                columns = self.columns + k * n_outputs + coords[i].output
                place = columns.values - self.values + columns.positions.count
                self.coord_numbers[place], self.positions[place] = i, coords[i].position
                self.values[place] = value
                columns.positions.count += 1
        return 0

    cdef inline int coord_of(self, const ColumnValues* columns, int k) noexcept nogil:
        return self.coord_numbers[columns.values - self.values + k]

    cdef Pass listed_pass(self, double* eta, double* residual) noexcept nogil:
        """Over the listed coordinates. It leaves their products in `values`."""
        return Pass(
            self.n_outputs, 1, self.columns + self.n_outputs, self.columns, eta, residual,
            self.family.ld, link, <void*> self.family, self.family.separable,
        )

    cdef int evaluate(self) except -1 nogil:
        cdef int k
        self.list_columns(0, self.working.size)
        cdef Pass job = self.listed_pass(self.family.eta, self.family.residual)
        self.value = self.design.run(&job)
        for k in range(self.working.size):
            self.working.coords[self.coord_numbers[k]].neg_grad = self.values[k]
        if self.family.probs:
            self.balance_classes()
        return 0

    cdef void balance_classes(self) noexcept nogil:
        """A column's gradients sum to 0 over the classes. Rounding would feign a slope along their
        common shift, where the loss is flat.
        """
        cdef Coordinate* run
        cdef double total
        cdef int i, k, width = self.n_outputs
        for i in range(self.working.size - width + 1):
            run, total, k = self.working.coords + i, 0, 0
            while k < width and run[k].output == k and run[k].position == run.position:
                total, k = total + run[k].neg_grad, k + 1
            for k in range(width if k == width else 0):
                run[k].neg_grad -= total / width

    cdef double evaluation_cost(self) noexcept nogil:
        cdef double reading = self.design.pass_cost(self.working.size, self.n_outputs)
        return reading + LINK_COST * self.family.n * self.n_outputs

    cdef int admit(self, int start) except -1 nogil:
        cdef int k, i, age, count = self.working.size - start, n_past = self.working.n_past
        cdef const double* residuals
        cdef double* newest
        cdef ColumnValues* columns
        cdef Coordinate* coord
        self.list_columns(start, self.working.size)
        for k in range(count):
            self.coord_numbers[k] = self.working.coords[start + k].index // self.n_outputs
        self.design.hold(self.coord_numbers, count, self.positions)
        for k in range(count):
            self.working.coords[start + k].position = self.positions[k]
        self.list_columns(start, self.working.size)
        self.reserve(&self.products, (DEPTH + 1) * count * sizeof(double))
        for k in range(self.n_outputs):
            columns, residuals = self.columns + k, self.family.residual + k * self.family.ld
            if not columns.positions.count:
                continue
            if n_past:
                newest = self.past_residuals + k * (DEPTH + 1) * self.family.ld
                residuals = <double*> memcpy(newest, residuals, self.family.n * sizeof(double))
            self.design.correlate(columns.positions, residuals, 1 + n_past, self.products)
            for i in range(columns.positions.count):
                coord = self.working.coords + self.coord_of(columns, i)
                coord.neg_grad = self.products[i]
                for age in range(n_past):
                    coord.past_neg_grad[age] = self.products[
                        (age + 1) * columns.positions.count + i
                    ]
        return 0

    cdef int retire(self) except -1 nogil:
        self.list_columns(0, self.working.size)
        return self.design.keep_only(self.positions, self.working.size)

    cdef int remember(self) except -1 nogil:
        """Each output has a spare vector for the current residual, then the remembered ones."""
        cdef Py_ssize_t ld = self.family.ld
        cdef double* newest
        cdef int k
        if self.screened:
            self.reserve(&self.past_residuals, self.n_outputs * (DEPTH + 1) * ld * sizeof(double))
            for k in range(self.n_outputs):
                newest = self.past_residuals + (k * (DEPTH + 1) + 1) * ld
                memmove(newest + ld, newest, (DEPTH - 1) * ld * sizeof(double))
                memcpy(newest, self.family.residual + k * ld, self.family.n * sizeof(double))
        return Loss.remember(self)

    cdef int freeze(self) except -1 nogil:
        self.family.freeze()
        self.peak_curvature = self.family.peak_curvature
        return 0

    cdef int hessian_rows(self, int start, double* out, Py_ssize_t ld) except -1 nogil:
        cdef int size = self.working.size // self.repeat, n_kinds = self.n_outputs // self.repeat
        cdef int stop, output, other
        while start < size:
            stop = min(size, start + (CHUNK * n_kinds if self.family.separable else DENSE_CHUNK))
            self.list_columns(0, stop * self.repeat)
            for other in range(n_kinds):
                for output in range(n_kinds):
                    self.pair_outputs(output, other, start, out, ld, False)
            start = stop
        return 0

    cdef int class_rows(self, int start, double* out, Py_ssize_t ld) except -1 nogil:
        cdef int output
        self.list_columns(0, self.working.size)
        for output in range(self.n_outputs):
            self.pair_outputs(output, output, start, out, ld, True)
        return 0

    cdef int hessian_times(self, int count, const double* moves, double* out) except -1 nogil:
        cdef int k
        self.reserve(&self.vectors, self.n_outputs * self.family.ld * sizeof(double))
        self.list_columns(0, count, moves)
        cdef Pass job = self.listed_pass(self.vectors, self.vectors)
        job.link, job.context = bend, <void*> self
        self.design.run(&job)
        for k in range(count):
            out[self.coord_numbers[k]] = self.values[k]
        return 0

    cdef int pair_outputs(
        self, int output, int other, int start, double* out, Py_ssize_t ld, bint by_class
    ) except -1 nogil:
        """Fills the Hessian between the listed coordinates of two outputs, from row `start` on."""
        cdef const ColumnValues* columns = self.columns + output
        cdef ColumnValues new = self.columns[other]
        cdef int a, b, old = self.count_before(&new, start)
        cdef Py_ssize_t row, column, count = columns.positions.count
        if output > other:  # the new coordinates of both have met already, or will
            count = self.count_before(columns, start)
        cdef int diagonal = old if output == other else count
        new.positions = Indices(new.positions.at + old, new.positions.count - old)
        new.values += old
        if not (count and new.positions.count):
            return 0
        self.weighted_products(
            Indices(columns.positions.at, count), output, new.positions, other, diagonal
        )
        for a in range(count):
            column = self.row_of(columns, a)
            for b in range(max(a - diagonal, 0), new.positions.count):
                row = self.row_of(&new, b)
                out[column * ld + (old + b if by_class else row)] = self.products[b * count + a]
                out[row * ld + (a if by_class else column)] = self.products[b * count + a]
        return 0

    cdef inline int row_of(self, const ColumnValues* columns, int k) noexcept nogil:
        cdef int i = self.coord_of(columns, k)
        return i // self.repeat if self.repeat > 1 else i

    cdef int count_before(self, const ColumnValues* columns, int row) noexcept nogil:
        cdef int count = columns.positions.count
        while count and self.row_of(columns, count - 1) >= row:
            count -= 1
        return count

    cdef int weighted_products(
        self, Indices positions, int output, Indices others, int other, int diagonal
    ) except -1 nogil:
        """Fills `products` with a block of the Hessian, as `Design.products` lays it out."""
        cdef Py_ssize_t ld = self.family.ld
        cdef int b
        self.reserve(&self.products, positions.count * sizeof(double) * others.count)
        if self.family.separable:
            self.reserve(&self.vectors, ld * sizeof(double) * (self.n_outputs > 1))
            return self.design.products(
                positions, others, diagonal, self.family.coupling(output, other, self.vectors),
                self.products,
            )
        self.reserve(&self.vectors, (others.count + 1) * ld * sizeof(double))
        for b in range(others.count):
            self.design.expand(others.at[b], self.vectors)
            self.family.weigh(output, other, self.vectors, self.vectors + (b + 1) * ld)
        return self.design.correlate(positions, self.vectors + ld, others.count, self.products)

    cdef double hessian_cost(self) noexcept nogil:
        cdef double size = self.working.size // self.repeat
        cdef double weighing = 2 * self.design.read_cost()
        if not self.family.separable:
            weighing = 4 * self.family.n
        weighing *= self.n_outputs // self.repeat
        return size * (size * self.design.product_cost() / 2 + weighing)

    cdef double dual_excess(self, double scale, double enough) except? -1 nogil:
        cdef double work = 3.0 * self.family.n * self.n_outputs
        if self.quadratic:
            return Loss.dual_excess(self, scale, enough)
        cdef double rough = self.family.rough_excess(scale)
        if rough <= enough:
            return rough
        self.job_scale, work = scale, work * self.family.separable
        self.design.team.run(excess_task, <void*> self, work)
        return max(kernel.sum(self.design.losses, self.design.team.parts(work)), 0)

    cdef Side side(self, double sign) noexcept nogil:
        return self.family.side(sign)

    cdef double projection_gap(self, const double* moves) except -1 nogil:
        cdef int count = self.working.size
        while count > 1 and not moves[count - 1]:
            count -= 1
        self.reserve(&self.vectors, self.n_outputs * self.family.ld * sizeof(double))
        self.list_columns(0, count, moves)
        cdef Pass job = self.listed_pass(self.vectors, NULL)
        job.neg_grads, job.link = NULL, NULL
        self.design.run(&job)
        return self.family.projection_gap(self.vectors)

    cdef void excess_part(self, int part, int parts) noexcept nogil:
        self.design.losses[part] = self.family.dual_excess(
            part_start(self.family.n, part, parts), part_start(self.family.n, part + 1, parts),
            self.job_scale,
        )


cdef void excess_task(void* loss, int part, int parts) noexcept nogil:
    (<DataLoss> loss).excess_part(part, parts)
