"""Products of a compressed sparse matrix with dense vectors, which lie side by side in memory."""

cimport cython

import numpy as np

from _regfast.base.kernels cimport kernel
from _regfast.base.table cimport FLOAT32, FLOAT64, Compressed, SparseProduct
from _regfast.base.team cimport Team
from _regfast.design.sparse_matrix cimport SparseMatrix

ctypedef struct Job:
    SparseProduct product
    Py_ssize_t n, p


def collect(
    SparseMatrix matrix, vectors, const double[::1] shifts, sums, const double[::1] factors, out,
    Team team,
):
    """out = (matrix.T @ vectors - outer(shifts, sums)) * factors[:, None], all in C order."""
    cdef Job job = job_of(matrix, vectors, out, vectors.shape[1])
    cdef double work = (matrix.values.shape[0] + 5.0 * job.p) * (0.4 + 0.01 * sums.nbytes)
    job.product.columns.shifts, job.product.factors = &shifts[0], &factors[0]
    job.product.sums = address(sums)
    with nogil:
        team.run(collect_part, &job, work)


def spread(SparseMatrix matrix, vector, Team team):
    """matrix @ vector, in double precision."""
    cdef double work = 0.6 * matrix.values.shape[0] + 2.0 * matrix.starts.shape[0]
    vector = np.ascontiguousarray(vector, float)
    out = np.zeros((team.parts(work), matrix.array.shape[0]))
    cdef Job job = job_of(matrix, vector, out, 1)
    with nogil:
        team.run(spread_part, &job, work)
    return out.sum(axis=0) if len(out) > 1 else out[0]


def row_sums(SparseMatrix matrix, const double[:, ::1] weights, Team team):
    """For each row x of the matrix: x @ weights, which has three columns, and x^2 @ weights[:, 0].

    Last comes the number of its entries that are stored twice, which make the squares wrong.
    """
    cdef double work = 1.5 * matrix.values.shape[0]
    out = np.zeros((team.parts(work), matrix.array.shape[0], 6))
    cdef Job job = job_of(matrix, weights.base, out, 3)
    with nogil:
        team.run(row_sums_part, &job, work)
    return sum(out[1:], out[0]).T[:5]


cdef void* address(array) except NULL:
    assert array.flags.c_contiguous
    cdef const unsigned char[::1] cells = array.reshape(-1).view(np.uint8)
    return <void*> &cells[0]


cdef Job job_of(SparseMatrix matrix, vectors, out, int width) except *:
    cdef SparseProduct product = SparseProduct(
        Compressed(&matrix.starts[0], &matrix.rows[0], &matrix.values[0], NULL), NULL,
        address(vectors), NULL, address(out), width, FLOAT32 if vectors.itemsize == 4 else FLOAT64,
    )
    return Job(product, matrix.array.shape[0], matrix.array.shape[1])


cdef int first_of(const Job* job, int part, int parts) noexcept nogil:
    """The first column of a part. Parts are even in work, of which a column is worth 8 entries."""
    cdef const Py_ssize_t* starts = job.product.columns.starts
    cdef Py_ssize_t middle, low = 0, high = job.p, share = (starts[high] + 8 * high) * part // parts
    while low < high:
        middle = (low + high) // 2
        if starts[middle] + 8 * middle < share:
            low = middle + 1
        else:
            high = middle
    return low


cdef void collect_part(void* context, int part, int parts) noexcept nogil:
    cdef Job* job = <Job*> context
    cdef int start = first_of(job, part, parts), stop = first_of(job, part + 1, parts)
    if job.product.width > 1:
        kernel.sparse_product(&job.product, start, stop)
    elif job.product.cell == FLOAT32:
        dots(job.product, <float*> job.product.vectors, start, stop)
    else:
        dots(job.product, <double*> job.product.vectors, start, stop)


cdef void dots(SparseProduct job, cython.floating* x, int start, int stop) noexcept nogil:
    cdef const int* rows = job.columns.rows
    cdef const double* values = job.columns.values
    cdef double a, b, c, d
    cdef Py_ssize_t entry, end
    cdef int j
    for j in range(start, stop):
        entry, end = job.columns.starts[j], job.columns.starts[j + 1]
        a, b, c, d = -job.columns.shifts[j] * (<cython.floating*> job.sums)[0], 0, 0, 0
        while entry + 4 <= end:
            a += values[entry] * x[rows[entry]]
            b += values[entry + 1] * x[rows[entry + 1]]
            c += values[entry + 2] * x[rows[entry + 2]]
            d += values[entry + 3] * x[rows[entry + 3]]
            entry += 4
        for entry in range(entry, end):
            a += values[entry] * x[rows[entry]]
        (<cython.floating*> job.out)[j] = ((a + b) + (c + d)) * job.factors[j]


cdef void spread_part(void* context, int part, int parts) noexcept nogil:
    cdef Job* job = <Job*> context
    cdef Compressed columns = job.product.columns
    cdef double* out = <double*> job.product.out + part * job.n
    cdef double x
    cdef Py_ssize_t j, entry
    for j in range(first_of(job, part, parts), first_of(job, part + 1, parts)):
        x = (<const double*> job.product.vectors)[j]
        for entry in range(columns.starts[j], columns.starts[j + 1]):
            out[columns.rows[entry]] += x * columns.values[entry]


cdef void row_sums_part(void* context, int part, int parts) noexcept nogil:
    cdef Job* job = <Job*> context
    cdef Compressed columns = job.product.columns
    cdef const double* weights = <const double*> job.product.vectors
    cdef double* out
    cdef double x, first, second, third, mark
    cdef Py_ssize_t j, entry
    for j in range(first_of(job, part, parts), first_of(job, part + 1, parts)):
        first, second, third, mark = weights[3 * j], weights[3 * j + 1], weights[3 * j + 2], j + 1
        for entry in range(columns.starts[j], columns.starts[j + 1]):
            out = <double*> job.product.out + 6 * (part * job.n + columns.rows[entry])
            x = columns.values[entry]
            out[0] += first * x
            out[1] += second * x
            out[2] += third * x
            out[3] += first * x * x
            if out[5] == mark:
                out[4] += 1
            out[5] = mark
