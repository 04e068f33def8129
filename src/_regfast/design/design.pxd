from _regfast.base.kernels cimport kernel
from _regfast.base.memory cimport Owner
from _regfast.base.table cimport Indices, LaneScan, Variant, Vectors
from _regfast.base.team cimport MOST_THREADS, Team

ctypedef struct Column:  # z = stored - shift, so that a sparse column stays sparse
    const double* values
    const int* rows  # NULL if the column is dense; otherwise `count` is a multiple of 4
    int count
    double shift
    const Variant* variant  # stands in for `values`, if the column is of genotype calls

ctypedef struct ColumnValues:  # a value for each of some held columns
    Indices positions
    double* values

# Turns rows [start, stop) of the linear predictor into residuals, and returns their loss.
ctypedef double (*Link)(void* context, int start, int stop, int part) noexcept nogil

ctypedef struct Pass:  # eta = Z @ coefs, residual = link(eta), neg_grads = Z.T @ residual
    int n_outputs
    int n_vectors  # above 1, the one output has so many sets of values and vectors
    ColumnValues* coefs  # these two have one entry per output
    ColumnValues* neg_grads
    double* eta  # these two have one vector per output, `ld` apart
    const double* residual
    Py_ssize_t ld
    Link link
    void* context
    bint by_rows  # whether the link can take a few rows at a time


cdef class Design(Owner):
    cdef readonly int n, p
    cdef int n_stored
    cdef Py_ssize_t ld
    cdef bint centred
    cdef bint streams  # held columns are read from X again, so holding a few more costs a pass
    cdef bint packs_freely  # `pack` stays within the memory budget
    cdef bint batches  # `run` takes several vectors, at less than the cost of as many passes
    cdef Team team
    cdef const int[::1] rows
    cdef const double[::1] weights, mean, factor
    cdef int* position_of
    cdef bint sparse
    cdef bint has_calls  # a column may have a `variant`
    cdef double n_bytes  # of X
    cdef Pass* job
    cdef double[MOST_THREADS] losses  # of each thread's rows

    cdef int hold(self, const int* columns, int count, int* positions) except -1 nogil
    cdef int keep_only(self, const int* positions, int count) except -1 nogil
    cdef double read_cost(self) noexcept nogil
    cdef double pass_cost(self, int n_coefs, int n_outputs) noexcept nogil
    cdef double visit_cost(self) noexcept nogil
    cdef double product_cost(self) noexcept nogil
    cdef void expand(self, int position, double* out) noexcept nogil
    cdef int multiply(self, ColumnValues coefs, double* out) except -1 nogil
    cdef int correlate(
        self, Indices positions, const double* vectors, int count, double* out
    ) except -1 nogil
    cdef int products(
        self, Indices positions, Indices others, int diagonal, const double* weights, double* out
    ) except -1 nogil
    cdef double run(self, Pass* job) except? -1 nogil
    cdef double link(self, Pass* job) except? -1 nogil

    cdef int pack(self) except -1 nogil
    cdef Column column(self, int position) noexcept nogil

    cdef double mean_magnitude(self, int column) noexcept nogil
    cdef int observe(self, const double* residual) except -1 nogil
    cdef int estimate(
        self, Indices columns, bint fine, double* values, double* errors
    ) except -1 nogil
    cdef int bound_lanes(
        self, Vectors residuals, const double* scales, LaneScan scan
    ) except -1 nogil


cdef inline Variant scaled(const Variant* variant, double factor) noexcept nogil:
    cdef Variant result
    result.calls = variant.calls
    for code in range(4):
        result.values[code] = variant.values[code] * factor
    return result


cdef inline double column_dot(
    const Column* column, const double* weights, const double* other
) noexcept nogil:
    """sum(stored * weights * other), where no weights means ones."""
    cdef const double* values = column.values
    cdef const int* rows = column.rows
    cdef double[4] sums = [0, 0, 0, 0]
    cdef Py_ssize_t i, k
    if not rows:
        if column.variant:
            return kernel.call_dot(column.variant, weights, other, column.count)
        return kernel.weighted_dot(values, other, weights, column.count)
    for i in range(0, column.count, 4):
        for k in range(4):
            if weights:
                sums[k] += values[i + k] * weights[rows[i + k]] * other[rows[i + k]]
            else:
                sums[k] += values[i + k] * other[rows[i + k]]
    return (sums[0] + sums[2]) + (sums[1] + sums[3])


cdef inline void column_add(const Column* column, double factor, double* out) noexcept nogil:
    """out += factor * stored"""
    cdef const double* values = column.values
    cdef const int* rows = column.rows
    cdef Variant variant
    cdef Py_ssize_t i, k
    if not rows:
        if column.variant:
            variant = scaled(column.variant, factor)
            kernel.call_combine(&variant, 1, 0, column.count, out)
        else:
            kernel.axpy(factor, values, out, column.count)
        return
    for i in range(0, column.count, 4):
        for k in range(4):
            out[rows[i + k]] += factor * values[i + k]
