"""The implicit Hessian of dense columns in single precision, for the sweeps alone.

An image stands only for the move since the last evaluation, so rounding it costs a share of that
move, which the next evaluation recovers. In return the sweeps read half as much. The image is held
as sqrt(h) * v, so that each read needs no weights.
"""

from libc.math cimport sqrt
from libc.string cimport memmove

from _regfast.base.kernels cimport kernel
from _regfast.base.memory cimport padded
from _regfast.base.table cimport PADDING


cdef class Float32Hessian(Owner):
    """It has one column for every `repeat` coordinates, and all outputs share one curvature."""

    def __init__(self, Family family, int repeat):
        self.family, self.repeat, self.ld = family, repeat, padded(family.n, PADDING)

    cdef int renew(self) except -1 nogil:
        """Takes the family's frozen curvature. The columns must then be appended again."""
        cdef int i, n = self.family.n
        self.zeros(&self.v, self.family.n_outputs * self.ld * sizeof(float))
        self.reserve(&self.roots, n * sizeof(double))
        self.reserve(&self.inverse_roots, n * sizeof(double))
        for i in range(n):
            self.roots[i] = sqrt(self.family.curvature[i])
            self.inverse_roots[i] = 1 / self.roots[i] if self.roots[i] > 1e-25 else 0
        return 0

    cdef int append(self, int row, const double* column) except -1 nogil:
        cdef int i
        self.reserve(&self.columns, (row + 1) * self.ld * sizeof(float))
        cdef float* out = self.columns + row * self.ld
        for i in range(self.family.n):
            out[i] = column[i] * self.roots[i]
        for i in range(self.family.n, self.ld):
            out[i] = 0
        return 0

    cdef void keep(self, const int* kept, int count) noexcept nogil:
        cdef int row
        for row in range(count // self.repeat):
            memmove(self.columns + row * self.ld,
                    self.columns + kept[row * self.repeat] // self.repeat * self.ld,
                    self.ld * sizeof(float))

    cdef void open(self, const double* image) noexcept nogil:
        cdef int k, i
        for k in range(self.family.n_outputs):
            for i in range(self.family.n):
                self.v[k * self.ld + i] = image[k * self.family.ld + i] * self.roots[i]

    cdef void close(self, double* image) noexcept nogil:
        """Dense columns have no shift, so the image's two centring terms stay unused."""
        cdef int k, i
        for k in range(self.family.n_outputs):
            for i in range(self.family.n):
                image[k * self.family.ld + i] = self.v[k * self.ld + i] * self.inverse_roots[i]

    cdef double read(self, int i, int output) noexcept nogil:
        return kernel.float32_dot(
            self.columns + i // self.repeat * self.ld, self.v + output * self.ld, self.ld
        )

    cdef void add(self, int i, int output, double move) noexcept nogil:
        kernel.float32_axpy(
            move, self.columns + i // self.repeat * self.ld, self.v + output * self.ld, self.ld
        )
