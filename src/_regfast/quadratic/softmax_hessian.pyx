"""The implicit Hessian of the softmax loss, in which the classes are coupled.

Row by row, h_kl = w p_k ((k == l) - p_l). The image gains a last vector m = sum_l p_l v_l, so that
(H v)_k = w p_k (v_k - m), and each output's h @ v becomes sum_l h_kl @ v_l.
"""

from libc.string cimport memmove, memset

from _regfast.base.kernels cimport kernel
from _regfast.design.design cimport column_add, column_dot


cdef class SoftmaxHessian(Owner):
    """`totals[k, l]` is sum(h_kl); `masses[i, l]` is stored @ h_kl for the output k of i."""

    def __init__(self, Family family, WorkingSet working):
        self.family, self.working = family, working
        self.n, self.n_outputs, self.ld = family.n, family.n_outputs, family.ld
        self.reserve(&self.spare, self.ld * sizeof(double))

    cdef int extend(self, Design design, int start) except -1 nogil:
        cdef Py_ssize_t i, k, n_outputs = self.n_outputs
        cdef Column column
        cdef double* masses
        self.reserve(&self.masses, self.working.size * n_outputs * sizeof(double))
        if not start:
            self.reserve(&self.weighted_probs, n_outputs * self.ld * sizeof(double))
            self.reserve(&self.totals, n_outputs * n_outputs * sizeof(double))
            for k in range(n_outputs):
                kernel.multiply(self.family.probs + k * self.ld, &self.family.weights[0],
                                self.weighted_probs + k * self.ld, self.n)
                self.couple(NULL, k, self.totals + k * n_outputs)
        for i in range(start, self.working.size):
            column = design.column(self.working.coords[i].position)
            masses = self.masses + i * n_outputs
            self.couple(&column, self.working.coords[i].output, masses)
        return 0

    cdef void couple(self, const Column* column, int k, double* out) noexcept nogil:
        """out[l] = column @ h_kl, for a column of ones if none is given. These sum to 0."""
        cdef const double* weighted = self.weighted_probs + k * self.ld
        cdef const double* probs
        cdef int other
        for other in range(self.n_outputs):
            probs = self.family.probs + other * self.ld
            out[other] = 0 if other == k else -(
                column_dot(column, weighted, probs) if column
                else kernel.dot(weighted, probs, self.n)
            )
        out[k] = -kernel.sum(out, self.n_outputs)

    cdef void keep(self, const int* kept, int count) noexcept nogil:
        cdef Py_ssize_t i, width = self.n_outputs
        for i in range(count):
            memmove(self.masses + i * width, self.masses + kept[i] * width, width * sizeof(double))

    cdef double read(self, int i, const Column* column, const double* image) noexcept nogil:
        cdef Py_ssize_t other, k = self.working.coords[i].output, width = self.n_outputs
        cdef const double* weighted = self.weighted_probs + k * self.ld
        cdef const double* v = image + k * self.ld
        cdef const double* mean = image + width * self.ld
        cdef double product = column_dot(column, weighted, v) - column_dot(column, weighted, mean)
        for other in range(width):
            product -= image[other * self.ld + self.n] * (
                self.masses[i * width + other] - column.shift * self.totals[k * width + other]
            )
        return product - column.shift * v[self.n + 1]

    cdef void add(self, int i, const Column* column, double move, double* image) noexcept nogil:
        cdef const double* probs = self.family.probs + self.working.coords[i].output * self.ld
        cdef double* mean = image + self.n_outputs * self.ld
        cdef Py_ssize_t entry, other, width = self.n_outputs
        if column.rows:
            for entry in range(column.count):
                mean[column.rows[entry]] += move * column.values[entry] * probs[column.rows[entry]]
        else:
            if column.variant:
                column_add(column, 1, <double*> memset(self.spare, 0, self.n * sizeof(double)))
            kernel.multiply(column.values or self.spare, probs, self.spare, self.n)
            kernel.axpy(move, self.spare, mean, self.n)
        for other in range(width):
            image[other * self.ld + self.n + 1] += move * self.masses[i * width + other]

    cdef double energy(self, const double* image) noexcept nogil:
        cdef Py_ssize_t k, other, width = self.n_outputs
        cdef const double* v = image + width * self.ld
        cdef double total = -kernel.weighted_dot(v, v, &self.family.weights[0], self.n)
        for k in range(width):
            v = image + k * self.ld
            total += kernel.weighted_dot(v, v, self.weighted_probs + k * self.ld, self.n)
            total -= 2 * v[self.n] * v[self.n + 1]
            for other in range(width):
                total += (
                    v[self.n] * self.totals[k * width + other] * image[other * self.ld + self.n]
                )
        return total
