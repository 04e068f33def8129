"""The implicit Hessian in single precision, for the sweeps alone.

An image stands only for the move since the last evaluation, so rounding it costs a share of that
move, which the next evaluation recovers. In return the vector that sweeps update at random stays
in the first-level cache. It holds sqrt(h) * v, so that each read needs no weights.

The two centring terms of an image would chain every coordinate to the one before. So they catch up
only now and then, while the squared shifts since the last time are too small to matter.
"""

from libc.math cimport sqrt
from libc.string cimport memmove

from _regfast.base.memory cimport padded
from _regfast.base.table cimport PADDING


cdef class NarrowHessian(Owner):
    def __init__(self, Family family):
        self.family, self.ld = family, padded(family.n, PADDING)
        self.most_lag = 0.03 if family.n_outputs == 1 else 0

    cdef int renew(self) except -1 nogil:
        """Takes the family's frozen curvature, which all outputs share, and forgets every slot."""
        cdef int i, n = self.family.n
        self.zeros(&self.v, self.family.n_outputs * self.ld * sizeof(float))
        self.reserve(&self.ends, 2 * self.family.n_outputs * sizeof(double))
        self.reserve(&self.roots, n * sizeof(double))
        self.reserve(&self.inverse_roots, n * sizeof(double))
        for i in range(n):
            self.roots[i] = sqrt(self.family.curvature[i])
            self.inverse_roots[i] = 1 / self.roots[i] if self.roots[i] > 1e-25 else 0
        self.n_values = 0
        return 0

    cdef double append(self, int i, const Column* column, int output, double* mass) except -1 nogil:
        """Copies slot i's column. Returns h @ stored**2, and sets `mass` to h @ stored."""
        cdef Py_ssize_t entry, k, count = column.count if column.rows else self.ld
        cdef double[4] masses = [0, 0, 0, 0], squares = [0, 0, 0, 0]
        cdef double root, value
        self.reserve(&self.tracks, (i + 1) * sizeof(Track))
        self.reserve(&self.starts, (i + 1) * sizeof(Py_ssize_t))
        self.reserve(&self.values, (self.n_values + count) * sizeof(float))
        cdef float* values = self.values + self.n_values
        self.tracks[i] = Track(NULL, NULL, count, output, column.shift, 0, 0)
        self.starts[i] = self.n_values
        self.n_values += count
        if not column.rows:
            for entry in range(column.count):
                values[entry] = column.values[entry] * self.roots[entry]
            for entry in range(column.count, count):
                values[entry] = 0
            mass[0] = kernel.dot(column.values, self.family.curvature, column.count)
            return kernel.narrow_dot(values, values, count)
        for entry in range(0, count, 4):
            for k in range(4):
                root = self.roots[column.rows[entry + k]]
                values[entry + k] = value = column.values[entry + k] * root
                masses[k] += value * root
                squares[k] += value * value
        mass[0] = masses[0] + masses[1] + masses[2] + masses[3]
        return squares[0] + squares[1] + squares[2] + squares[3]

    cdef void keep(self, const int* kept, int count) noexcept nogil:
        cdef Py_ssize_t start, last_start = -1
        cdef int i
        self.n_values = 0
        for i in range(count):
            self.tracks[i], start = self.tracks[kept[i]], self.starts[kept[i]]
            if start != last_start:
                memmove(self.values + self.n_values, self.values + start,
                        self.tracks[i].count * sizeof(float))
                self.n_values += self.tracks[i].count
            self.starts[i] = self.n_values - self.tracks[i].count
            last_start = start if self.tracks[i].count else -1  # an empty column shares its start
            self.tracks[i].values = self.values + self.starts[i]

    cdef int repeat(self, int i) except -1 nogil:
        """Slot i has the column of the slot before it, for the next output."""
        self.reserve(&self.tracks, (i + 1) * sizeof(Track))
        self.reserve(&self.starts, (i + 1) * sizeof(Py_ssize_t))
        self.tracks[i], self.starts[i] = self.tracks[i - 1], self.starts[i - 1]
        self.tracks[i].output += 1
        return 0

    cdef void open(self, const double* image) noexcept nogil:
        cdef const double* v
        cdef int k, i, n = self.family.n
        for k in range(self.family.n_outputs):
            v = image + k * self.family.ld
            for i in range(n):
                self.v[k * self.ld + i] = v[i] * self.roots[i]
            self.ends[2 * k], self.ends[2 * k + 1] = v[n], v[n + 1]

    cdef void close(self, double* image) noexcept nogil:
        cdef double* v
        cdef int k, i, n = self.family.n
        catch_up(self, 0)
        for k in range(self.family.n_outputs):
            v = image + k * self.family.ld
            for i in range(n):
                v[i] = self.v[k * self.ld + i] * self.inverse_roots[i]
            v[n], v[n + 1] = self.ends[2 * k], self.ends[2 * k + 1]
