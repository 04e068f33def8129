"""Matrix products on a team's threads. With a thin factor, BLAS mostly copies the other."""

import numpy as np

from _regfast.base.kernels cimport kernel
from _regfast.base.lapack cimport times_vector
from _regfast.base.memory cimport Owner
from _regfast.base.table cimport (
    DEPTH, FLOAT32, FLOAT64, MOST_NODES, PACKED_BYTES, Blend, Product, Strided,
)
from _regfast.base.team cimport Team, part_start

cdef double BRIEF = 6e3  # nanoseconds; getting the GIL back could take longer
cdef double ROUND_WORK = 2e8  # nanoseconds between two looks for Ctrl-C


def product(a, b, Team team, out=None, bint upper=False):
    """a @ b in C order, for factors of one precision. It is added to `out`, if that is given.

    With `upper`, the entries below the diagonal mean nothing.
    """
    (m, depth), n = a.shape, b.shape[1]
    if len(b) != depth or a.dtype != b.dtype:
        raise ValueError(f"cannot multiply {a.dtype} {a.shape} by {b.dtype} {b.shape}")
    cdef bint adds = out is not None or upper or 1 in (m, n) or not depth
    if out is None:
        out = (np.zeros if adds else np.empty)((m, n), a.dtype)
    elif out.shape != (m, n) or out.dtype != a.dtype or not out.flags.c_contiguous:
        raise ValueError("out must match the product, in C order")
    if not (m and n and depth):
        return out
    if m == 1 and n > 1:
        Multiplier(b.T, a.T, out.T, adds, False, team)
    else:
        Multiplier(a, b, out, adds, upper, team)
    return out


cdef Strided strided(array) except *:
    cdef const float[:, :] floats
    cdef const double[:, :] doubles
    if array.itemsize == 4:
        floats = array
        return Strided(&floats[0, 0], FLOAT32, floats.strides[0] // 4, floats.strides[1] // 4)
    doubles = array
    return Strided(&doubles[0, 0], FLOAT64, doubles.strides[0] // 8, doubles.strides[1] // 8)


cdef class Multiplier(Owner):
    """Threads split the longest of the three lengths. If that is the depth, each has a sum."""

    cdef Product job
    cdef Py_ssize_t cell, room
    cdef char* packed
    cdef char* sums
    cdef bint deep

    def __init__(self, a, b, out, bint adds, bint upper, Team team):
        cdef int m = a.shape[0], n = b.shape[1], depth = a.shape[1], first = 0
        self.cell = a.itemsize
        self.job = Product(
            strided(a), strided(b), <void*> strided(out).data, n, m, n, depth, adds, upper
        )
        cdef double by_term = 0.0025 * self.cell * m * (n + 8.0) / (1 + upper)
        cdef int length = <int> min(depth, DEPTH * (team.size + ROUND_WORK // (by_term * DEPTH)))
        cdef int parts = team.parts(by_term * length)
        self.deep = upper or depth > 2.0 * max(m, n)
        self.room = min(PACKED_BYTES, min(depth, DEPTH) * (n * self.cell // 64 + 1) * 64)
        self.reserve(&self.packed, parts * self.room)
        sums = np.zeros((parts - 1, m, n), out.dtype) if self.deep and parts > 1 else ()
        if len(sums):
            self.sums = <char*> strided(sums[0]).data
        if by_term * depth < BRIEF:
            self.run(0, 1)
            return
        with nogil:
            while first < depth:
                self.job.depth = min(length, depth - first)
                team.run(multiply_part, <void*> self, by_term * self.job.depth)
                self.job, first = self.piece(0, 0, self.job.depth), first + self.job.depth
                self.job.adds = True
        for each in sums:
            out += each

    cdef Product piece(self, Py_ssize_t i, Py_ssize_t j, Py_ssize_t k) noexcept nogil:
        """The job from this row, column and term on."""
        cdef Product job = self.job
        job.a.data += self.cell * (i * job.a.row_stride + k * job.a.column_stride)
        job.b.data += self.cell * (k * job.b.row_stride + j * job.b.column_stride)
        job.out += self.cell * (i * job.ld + j)
        return job

    cdef void run(self, int part, int parts) noexcept nogil:
        cdef Product job = self.job
        cdef int count = job.depth if self.deep else max(job.m, job.n)
        cdef int start = part_start(count, part, parts)
        count = part_start(count, part + 1, parts) - start
        if self.deep:
            job = self.piece(0, 0, start)
            job.depth = count
            if part:
                job.out, job.adds = self.sums + (part - 1) * self.cell * job.m * job.n, True
        elif job.m >= job.n:
            job = self.piece(start, 0, 0)
            job.m = count
        else:
            job = self.piece(0, start, 0)
            job.n = count
        cdef bint by_rows = job.a.column_stride == 1
        cdef Py_ssize_t ld = job.a.row_stride if by_rows else job.a.column_stride
        cdef bint for_blas = (by_rows or job.a.row_stride == 1) and job.b.row_stride == 1
        if self.job.n == 1 and for_blas and (job.depth if by_rows else job.m) <= ld < 1 << 30:
            times_vector(self.cell == 4, job.a.data, by_rows, job.m, job.depth, ld, job.b.data,
                         job.out)
        elif count or (self.deep and not job.adds):  # which must still clear `out`
            kernel.product(&job, self.packed + part * self.room)


cdef void multiply_part(void* multiplier, int part, int parts) noexcept nogil:
    (<Multiplier> multiplier).run(part, parts)


def add_blended_squares(
    nodes, const double[:, ::1] base, const double[:, ::1] mix, const double[:, ::1] weights,
    double[:, :, ::1] out, int size,
):
    """out[i // size, a] += weights[i, a] * (base[i] + mix[a] @ nodes[i])^2, for each row i."""
    assert mix.shape[1] <= MOST_NODES and nodes.flags.c_contiguous
    cdef Strided cells = strided(nodes.reshape(len(nodes), -1))
    cdef Py_ssize_t group, i, row_bytes = nodes[0].nbytes
    cdef Blend job
    with nogil:
        for group in range(out.shape[0]):
            i = group * size
            job = Blend(
                cells.data + i * row_bytes, cells.cell, &base[i, 0], &mix[0, 0], &weights[i, 0],
                &out[group, 0, 0], min(size, base.shape[0] - i), mix.shape[1], mix.shape[0],
                base.shape[1],
            )
            kernel.blend_squares(&job)
