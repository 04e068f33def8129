"""The sweeps' Hessian on genotype calls, which stay at two bits each.

The image is held as h * v, so that a read needs no weights. Each move waits for the next read, and
one loop over the rows does both. That loop is bound by the cache, so it skips weights that are all
equal, and rounds others to 16 bits. Covariates are read where the design has them.
"""

from libc.string cimport memcpy

from _regfast.base.kernels cimport kernel
from _regfast.base.memory cimport padded
from _regfast.base.table cimport CHUNK_CALLS
from _regfast.design.call_matrix cimport dealt
from _regfast.design.design cimport Column

cdef enum:
    FEWEST_ROWS = 40_000  # for each thread

cdef double LEAST_WEIGHT = 1e-20  # of the largest; its product with a move must fit in a float
cdef double ROUNDED_REDUCTION = 3e-3


cdef class CallHessian(Float32Hessian):
    def __init__(self, family, repeat, Design design, WorkingSet working):
        cdef int i
        super().__init__(family, repeat)
        self.design, self.working, self.ld = design, working, padded(design.n, CHUNK_CALLS)
        self.zeros(&self.v, self.family.n_outputs * self.ld * sizeof(float))
        self.zeros(&self.halves, self.ld * sizeof(short))
        self.reserve(&self.weights, design.n * sizeof(float))
        self.reserve(&self.inverse_roots, design.n * sizeof(double))
        self.reserve(&self.places, design.n * sizeof(int))
        for i in range(design.n):
            self.places[i] = dealt(i, kernel.n_lanes, 16)

    cdef int renew(self) except -1 nogil:
        cdef const double* curvature = self.family.curvature
        cdef unsigned int bits
        cdef float weight
        cdef int i, place, lanes = kernel.n_lanes, n_ones = self.family.n
        self.unit = 1e-300
        for i in range(self.family.n):
            self.unit = max(self.unit, curvature[i])
        for i in range(self.family.n):
            weight = curvature[i] / self.unit if curvature[i] > LEAST_WEIGHT * self.unit else 0
            memcpy(&bits, &weight, 4)
            bits, place = (bits + 0x8000) >> 16 << 16, self.places[i]
            memcpy(&weight, &bits, 4)
            place = (place & -2 * lanes) + 2 * (place & lanes - 1) + ((place & lanes) > 0)
            self.halves[place], self.weights[i] = bits >> 16, weight
            self.inverse_roots[i] = 1.0 / weight if weight else 0
            n_ones = n_ones if weight == 1 else min(n_ones, i)
        self.visit.weights, self.visit.n_ones = self.halves, n_ones // CHUNK_CALLS * CHUNK_CALLS
        self.reduction = ROUNDED_REDUCTION if n_ones < self.family.n else 0
        return 0

    cdef int append(self, int row, const double* column) except -1 nogil:
        return 0

    cdef void keep(self, const int* kept, int count) noexcept nogil:
        pass

    cdef void open(self, const double* image) noexcept nogil:
        cdef int k, i
        for k in range(self.family.n_outputs):
            for i in range(self.family.n):
                self.v[k * self.ld + self.places[i]] = (
                    image[k * self.family.ld + i] * self.weights[i]
                )

    cdef void close(self, double* image) noexcept nogil:
        cdef int k, i
        self.settle()
        for k in range(self.family.n_outputs):
            for i in range(self.family.n):
                image[k * self.family.ld + i] = (
                    self.v[k * self.ld + self.places[i]] * self.inverse_roots[i]
                )

    cdef double read(self, int i, int output) noexcept nogil:
        cdef Column column = self.design.column(self.working.coords[i].position)
        cdef float* v = self.v + output * self.ld
        cdef double total = 0
        cdef int row
        if self.visit.image != v or not column.variant:
            self.settle()
        if column.variant:
            self.visit.read, self.visit.image = column.variant, v
            return self.run() * self.unit
        for row in range(column.count):
            total += column.values[row] * v[self.places[row]]
        return total * self.unit

    cdef void add(self, int i, int output, double move) noexcept nogil:
        cdef Column column = self.design.column(self.working.coords[i].position)
        cdef float* v = self.v + output * self.ld
        cdef int row
        self.settle()
        if column.variant:
            self.visit.added, self.visit.move, self.visit.image = column.variant, move, v
        else:
            for row in range(column.count):
                v[self.places[row]] += move * column.values[row] * self.weights[row]

    cdef void settle(self) noexcept nogil:
        if self.visit.added:
            self.visit.read = self.visit.added
            self.run()

    cdef double run(self) noexcept nogil:
        cdef int part, parts = min(self.design.team.size, self.ld // FEWEST_ROWS)
        cdef double product = 0
        if parts > 1:
            self.design.team.share(visit_task, <void*> self, parts)
            for part in range(parts):
                product += self.products[8 * part]
        else:
            product = kernel.call_visit(&self.visit, 0, self.ld)
        self.visit.added = NULL
        return product


cdef void visit_task(void* hessian, int part, int parts) noexcept nogil:
    cdef int n_chunks = (<CallHessian> hessian).ld // CHUNK_CALLS
    (<CallHessian> hessian).products[8 * part] = kernel.call_visit(
        &(<CallHessian> hessian).visit, n_chunks * part // parts * CHUNK_CALLS,
        n_chunks * (part + 1) // parts * CHUNK_CALLS,
    )
