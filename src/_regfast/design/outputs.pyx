"""Turns a pass with a list of columns for each output into two matrix products."""

from libc.string cimport memset

from _regfast.base.table cimport Indices

cdef double LEAST_FILL = 0.3  # a matrix product runs about three times as fast as its parts


cdef class SideBySide(Owner):
    cdef bint gather(self, const Pass* job, int n_positions) except -1 nogil:
        """Makes `job` the same pass over all the outputs' columns, if they share enough of them."""
        cdef const ColumnValues* own
        cdef Py_ssize_t k, a, count = 0, total = 0
        self.reserve(&self.positions, n_positions * sizeof(int))
        self.reserve(&self.place_of, n_positions * sizeof(int))
        memset(self.place_of, -1, n_positions * sizeof(int))
        for k in range(job.n_outputs):
            own = job.neg_grads + k if job.neg_grads else job.coefs + k
            total += own.positions.count
            for a in range(own.positions.count):
                if self.place_of[own.positions.at[a]] < 0:
                    self.place_of[own.positions.at[a]] = count
                    self.positions[count], count = own.positions.at[a], count + 1
        if total <= max(LEAST_FILL * job.n_outputs, 1) * count:
            return False
        self.zeros(&self.values, 2 * job.n_outputs * count * sizeof(double))
        self.coefs = ColumnValues(Indices(self.positions, count), self.values)
        self.neg_grads = ColumnValues(self.coefs.positions, self.values + job.n_outputs * count)
        for k in range(job.n_outputs):
            own = job.coefs + k
            for a in range(own.positions.count):
                self.values[k * count + self.place_of[own.positions.at[a]]] += own.values[a]
        self.job = job[0]
        self.job.n_outputs, self.job.n_vectors = 1, job.n_outputs
        self.job.coefs, self.job.neg_grads = &self.coefs, &self.neg_grads if job.neg_grads else NULL
        return True

    cdef void scatter(self, const Pass* job) noexcept nogil:
        """Hands each output its own products."""
        cdef Py_ssize_t k, a, count = self.coefs.positions.count
        cdef const ColumnValues* own
        cdef const double* products
        for k in range(job.n_outputs if job.neg_grads else 0):
            own, products = job.neg_grads + k, self.neg_grads.values + k * count
            for a in range(own.positions.count):
                own.values[a] = products[self.place_of[own.positions.at[a]]]
