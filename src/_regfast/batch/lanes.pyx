"""A loss at several sets of coefficients, all evaluated in one pass over the data."""

cimport cython
from libc.string cimport memcpy, memmove, memset

from _regfast.base.kernels cimport kernel
from _regfast.base.table cimport Lines
from _regfast.base.team cimport part_start
from _regfast.design.design cimport ColumnValues, Pass
from _regfast.family.family cimport RUN
from _regfast.penalty cimport elastic_net as net
from _regfast.penalty.working_set cimport Coordinate


@cython.final
cdef class Lanes(Owner):
    """For a separable family with one output, whose own vectors serve each lane in turn.

    A lane has `size` coefficients and negative gradients, one for each coordinate, and an eta and a
    residual like the family's. After the last lane comes a spare one, which is not evaluated.
    Squared error has no further use for eta, so its residual overwrites it.
    """

    def __init__(self, Loss loss, int count):
        self.loss, self.design, self.family = loss, loss.design, loss.family
        self.working, self.count = loss.working, count

    cdef inline double* rows_of(self, double* array, int lane) noexcept nogil:
        return array + lane * self.family.ld

    cdef int start(self) except -1 nogil:
        """Puts every lane at the loss's last evaluation."""
        cdef size_t length = self.family.n * sizeof(double)
        cdef int lane, n_vectors = (self.count + 1) * (1 if self.family.quadratic else 2)
        self.reserve(&self.residuals, n_vectors * self.family.ld * sizeof(double))
        self.eta = self.rows_of(self.residuals, n_vectors - self.count - 1)
        self.size = 0
        self.grow()
        for lane in range(self.count + 1):
            memcpy(self.rows_of(self.eta, lane), self.family.eta, length)
            memcpy(self.rows_of(self.residuals, lane), self.family.residual, length)
            self.each[lane].value = self.loss.value
            self.store(lane)
        return 0

    cdef int extend(self) except -1 nogil:
        """Takes in the working set's new coordinates, with their negative gradients by lane."""
        cdef Py_ssize_t lane, old = self.size, added = self.working.size - old
        if not added:
            return 0
        self.grow()
        self.reserve(&self.buffer, self.count * added * sizeof(double))
        self.design.correlate(
            Indices(self.positions + old, added), self.residuals, self.count, self.buffer
        )
        for lane in range(self.count):
            memcpy(self.neg_grads + lane * self.size + old, self.buffer + lane * added,
                   added * sizeof(double))
        return 0

    cdef int grow(self) except -1 nogil:
        """Fills up every lane with zeros, to the size of the working set."""
        cdef Py_ssize_t lane, i, old = self.size, size = self.working.size
        cdef double* array
        self.reserve(&self.coefs, (self.count + 1) * size * sizeof(double))
        self.reserve(&self.neg_grads, (self.count + 1) * size * sizeof(double))
        self.reserve(&self.positions, size * sizeof(int))
        for i in range(old, size):
            self.positions[i] = self.working.coords[i].position
        for i in range(2):
            array = self.neg_grads if i else self.coefs
            for lane in range(self.count, -1, -1):
                memmove(array + lane * size, array + lane * old, old * sizeof(double))
                memset(array + lane * size + old, 0, (size - old) * sizeof(double))
        self.size = size
        return 0

    cdef int evaluate(self) except -1 nogil:
        cdef Indices positions = Indices(self.positions, self.size)
        cdef ColumnValues coefs = ColumnValues(positions, self.coefs)
        cdef ColumnValues neg_grads = ColumnValues(positions, self.neg_grads)
        cdef Pass job = Pass(1, self.count, &coefs, &neg_grads, self.eta, self.residuals,
                             self.family.ld, link_lanes, <void*> self, True)
        cdef double[MOST_LANES + 1] norms
        cdef const Coordinate* coord
        cdef Py_ssize_t i, lane
        self.design.run(&job)
        memset(norms, 0, sizeof(norms))
        for i in range(0 if self.family.quadratic else self.size):
            coord = self.working.coords + i
            for lane in range(self.count + 1):
                norms[lane] += net.lone_value(1, coord, self.coefs[lane * self.size + i])
        for lane in range(self.count):
            self.each[lane].value, self.each[lane].norm = self.take_sum(lane), norms[lane]
        self.each[self.count].norm = norms[self.count]
        return 0

    cdef void link(self, int start, int stop, int part) noexcept nogil:
        cdef int lane
        for lane in range(self.count):
            self.sums[part][lane] += self.family.evaluate_at(
                start, stop, self.rows_of(self.eta, lane), self.rows_of(self.residuals, lane)
            )

    cdef int curve(self, float* out) except -1 nogil:
        """Sets each lane's `mass`, and writes the rows' curvature to every other vector of `out`.

        The family's frozen curvature is set aside meanwhile.
        """
        cdef double* frozen = self.family.curvature
        cdef Py_ssize_t lane, runs = self.design.team.size * self.count * RUN
        self.reserve(&self.buffer, (runs + self.family.ld) * sizeof(double))
        self.job_out, self.family.curvature = out, self.buffer + runs
        try:
            self.design.team.run(curve_task, <void*> self, 2.0 * self.family.n * self.count)
        finally:
            self.family.curvature = frozen
        for lane in range(self.count):
            self.each[lane].mass = self.take_sum(lane)
        return 0

    cdef void curve_part(self, int start, int stop, int part) noexcept nogil:
        cdef double* runs = self.buffer + part * self.count * RUN
        cdef double[MOST_LANES] ones
        cdef int lane, count
        while start < stop:
            count = min(stop - start, RUN)
            for lane in range(self.count):
                memcpy(self.family.eta + start, self.rows_of(self.eta, lane) + start,
                       count * sizeof(double))
                self.family.curve(start, count)
                memcpy(runs + lane * RUN, self.family.curvature + start, count * sizeof(double))
                self.sums[part][lane] += kernel.sum(runs + lane * RUN, count)
                ones[lane] = 1
            kernel.interleave(Vectors(runs, RUN, count, self.count), ones, NULL,
                              self.job_out + <Py_ssize_t> start * 2 * self.count, 2)
            start += count

    cdef double take_sum(self, int lane) noexcept nogil:
        """Adds up what the threads have summed, and clears it."""
        cdef double total = 0
        cdef int part
        for part in range(self.design.team.size):
            total, self.sums[part][lane] = total + self.sums[part][lane], 0
        return total

    cdef void load(self, int lane, bint with_rows) noexcept nogil:
        """Makes the lane the loss's last evaluation. The family follows only `with_rows`."""
        cdef Py_ssize_t i, first = <Py_ssize_t> lane * self.size
        cdef size_t length = self.family.n * sizeof(double) * with_rows
        cdef Coordinate* coords = self.working.coords
        for i in range(self.size):
            coords[i].coef, coords[i].neg_grad = self.coefs[first + i], self.neg_grads[first + i]
        self.loss.value = self.each[lane].value
        memcpy(self.family.eta, self.rows_of(self.eta, lane), length)
        memcpy(self.family.residual, self.rows_of(self.residuals, lane), length)

    cdef void store(self, int lane) noexcept nogil:
        """Copies the working set's coefficients and negative gradients into the lane."""
        cdef Py_ssize_t i, first = <Py_ssize_t> lane * self.size
        for i in range(self.size):
            self.coefs[first + i] = self.working.coords[i].coef
            self.neg_grads[first + i] = self.working.coords[i].neg_grad

    cdef void blend(self, int lane, Indices sources, const double* weights) noexcept nogil:
        """Gives the lane a weighted sum of the others' coefficients and negative gradients.

        Sweeps on sparse X need a curvature too. They get that of the first source, since one from
        extrapolated predictors would be too flat to be safe.
        """
        cdef double* array
        cdef int k
        for k in range(2):
            array = self.neg_grads if k else self.coefs
            memset(array + <Py_ssize_t> lane * self.size, 0, self.size * sizeof(double))
            kernel.combine(Lines(array, self.size, self.size, sources), weights,
                           array + <Py_ssize_t> lane * self.size)
        if self.design.sparse and not self.family.quadratic:
            memcpy(self.rows_of(self.eta, lane), self.rows_of(self.eta, sources.at[0]),
                   self.family.n * sizeof(double))

    cdef void copy(self, int lane, int source) noexcept nogil:
        """Enough of the source's last evaluation to step from it."""
        cdef double one = 1
        self.blend(lane, Indices(&source, 1), &one)
        self.each[lane].value = self.each[source].value
        self.each[lane].norm = self.each[source].norm


cdef double link_lanes(void* lanes, int start, int stop, int part) noexcept nogil:
    (<Lanes> lanes).link(start, stop, part)
    return 0


cdef void curve_task(void* lanes, int part, int parts) noexcept nogil:
    cdef int n = (<Lanes> lanes).family.n
    (<Lanes> lanes).curve_part(part_start(n, part, parts), part_start(n, part + 1, parts), part)
