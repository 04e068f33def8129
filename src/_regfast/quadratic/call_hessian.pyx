"""The sweeps' Hessian on genotype calls, which stay at two bits each.

The image is held as h * v, so that a read needs no weights. Each move waits for the next read, and
one loop over the rows does both. Covariates are read where the design has them.
"""

from _regfast.base.kernels cimport kernel
from _regfast.base.memory cimport padded
from _regfast.base.table cimport CHUNK_CALLS
from _regfast.design.call_matrix cimport dealt
from _regfast.design.design cimport Column, scaled

cdef double LEAST_WEIGHT = 1e-20  # of the largest; its product with a move must fit in a float


cdef class CallHessian(Float32Hessian):
    def __init__(self, family, repeat, Design design, WorkingSet working):
        cdef int i
        super().__init__(family, repeat)
        self.design, self.working, self.ld = design, working, padded(design.n, CHUNK_CALLS)
        self.zeros(&self.v, self.family.n_outputs * self.ld * sizeof(float))
        self.zeros(&self.weights, self.ld * sizeof(float))
        self.reserve(&self.inverse_roots, design.n * sizeof(double))
        self.reserve(&self.places, design.n * sizeof(int))
        for i in range(design.n):
            self.places[i] = dealt(i, kernel.n_lanes, 16)

    cdef int renew(self) except -1 nogil:
        cdef double weight
        cdef int i
        self.unit = 1e-300
        for i in range(self.family.n):
            self.unit = max(self.unit, self.family.curvature[i])
        for i in range(self.family.n):
            weight = self.family.curvature[i] / self.unit
            self.weights[self.places[i]] = weight if weight > LEAST_WEIGHT else 0
            self.inverse_roots[i] = 1 / weight if weight > LEAST_WEIGHT else 0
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
                    image[k * self.family.ld + i] * self.weights[self.places[i]]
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
        if self.waiting != v or not column.variant:
            self.settle()
        if column.variant:
            total = kernel.call_visit(
                &self.move if self.waiting else NULL, column.variant, self.weights, v, self.ld
            )
            self.waiting = NULL
        else:
            for row in range(column.count):
                total += column.values[row] * v[self.places[row]]
        return total * self.unit

    cdef void add(self, int i, int output, double move) noexcept nogil:
        cdef Column column = self.design.column(self.working.coords[i].position)
        cdef float* v = self.v + output * self.ld
        cdef int row
        self.settle()
        if column.variant:
            self.move, self.waiting = scaled(column.variant, move), v
        else:
            for row in range(column.count):
                v[self.places[row]] += move * column.values[row] * self.weights[self.places[row]]

    cdef void settle(self) noexcept nogil:
        if self.waiting:
            kernel.call_visit(&self.move, &self.move, self.weights, self.waiting, self.ld)
        self.waiting = NULL
