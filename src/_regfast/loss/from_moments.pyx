"""Squared error from cross-products alone."""

from libc.string cimport memcpy

from _regfast.base.kernels cimport kernel
from _regfast.base.table cimport Indices, Lines, Vectors
from _regfast.base.team cimport Team, part_start
from _regfast.loss.loss cimport Loss
from _regfast.penalty.working_set cimport DEPTH, Coordinate


cdef class MomentLoss(Loss):
    """(squares - 2 <products, B> + <B, B @ gram>) / 2, with one row of B for each output."""

    cdef const double[:, ::1] gram, products
    cdef double squares
    cdef Team team
    cdef double* neg_grads  # laid out like `products`; if screened, then those of past solutions
    cdef Py_ssize_t size
    cdef int n_remembered
    cdef int* columns
    cdef Vectors factors

    def __init__(self, gram, products, double squares, double n_rows, Team team, bint screened):
        self.gram, self.products, self.squares, self.team = gram, products, squares, team
        super().__init__(n_rows, self.gram.shape[0], self.products.shape[0], True)
        self.rounding, self.screened = 1e-15, screened
        self.size = <Py_ssize_t> self.n_outputs * self.n_features
        self.reserve(&self.neg_grads, (1 + DEPTH * screened) * self.size * sizeof(double))

    cdef int admit(self, int start) except -1 nogil:
        cdef Coordinate* coord
        cdef const double* own
        cdef int i, age, slot
        for i in range(start, self.working.size):
            coord = self.working.coords + i
            coord.position = coord.index // self.n_outputs
            own = self.neg_grads + <Py_ssize_t> coord.output * self.n_features + coord.position
            coord.neg_grad = own[0]
            for age in range(self.working.n_past * self.screened):
                slot = 1 + (self.n_remembered - 1 - age) % DEPTH
                coord.past_neg_grad[age] = own[slot * self.size]
        return 0

    cdef int remember(self) except -1 nogil:
        if self.screened:
            memcpy(self.neg_grads + (1 + self.n_remembered % DEPTH) * self.size, self.neg_grads,
                   self.size * sizeof(double))
        self.n_remembered += 1
        return Loss.remember(self)

    cdef double neg_grad(self, int index) noexcept nogil:
        if self.n_outputs == 1:
            return self.neg_grads[index]
        return self.neg_grads[
            <Py_ssize_t> (index % self.n_outputs) * self.n_features + index // self.n_outputs
        ]

    cdef int evaluate(self) except -1 nogil:
        cdef Coordinate* coord = self.working.coords
        cdef Py_ssize_t k, place, count = 0, ld = self.working.size // self.repeat
        cdef double explained = 0
        cdef bint in_use
        cdef int _row, i
        self.reserve(&self.columns, ld * sizeof(int))
        self.reserve(&self.factors.base, self.working.size * sizeof(double))
        for _row in range(ld):
            self.columns[count], in_use = coord.position, False
            for k in range(self.repeat):
                self.factors.base[k * ld + count] = -coord.coef
                in_use, coord = in_use | (coord.coef != 0), coord + 1
            count += in_use
        self.factors = Vectors(self.factors.base, ld, count, self.n_outputs)
        self.team.run(multiply_task, <void*> self, 0.08 * count * self.size)
        for i in range(self.working.size):
            coord = self.working.coords + i
            place = <Py_ssize_t> coord.output * self.n_features + coord.position
            coord.neg_grad = self.neg_grads[place]
            explained += coord.coef * ((&self.products[0, 0])[place] + coord.neg_grad)
        self.value = max(self.squares - explained, 0) / 2
        return 0

    cdef void multiply_part(self, int part, int parts) noexcept nogil:
        cdef int start = part_start(self.n_features, part, parts)
        cdef int length = part_start(self.n_features, part + 1, parts) - start
        cdef Lines lines = Lines(&self.gram[0, 0] + start, self.n_features, length,
                                 Indices(self.columns, self.factors.length))
        cdef Vectors out = Vectors(self.neg_grads + start, self.n_features, length, self.n_outputs)
        cdef Py_ssize_t k
        if self.n_outputs == 1:
            memcpy(out.base, &self.products[0, 0] + start, length * sizeof(double))
            kernel.combine(lines, self.factors.base, out.base)
            return
        kernel.combine_many(lines, self.factors, out, 0)
        for k in range(self.n_outputs):
            kernel.axpy(1, &self.products[k, 0] + start, out.base + k * out.ld, length)

    cdef int hessian_rows(self, int start, double* out, Py_ssize_t ld) except -1 nogil:
        cdef const Coordinate* coords = self.working.coords
        cdef const double* row
        cdef int i, k, size = self.working.size // self.repeat
        for i in range(size):
            row = &self.gram[coords[i * self.repeat].position, 0]
            for k in range(start if i < start else 0, size):
                out[i * ld + k] = row[coords[k * self.repeat].position]
        return 0

    cdef double evaluation_cost(self) noexcept nogil:
        """Neither this nor the next reads any rows, so there is nothing to save by avoiding it."""
        return 0

    cdef double hessian_cost(self) noexcept nogil:
        return 0


cdef void multiply_task(void* loss, int part, int parts) noexcept nogil:
    (<MomentLoss> loss).multiply_part(part, parts)
