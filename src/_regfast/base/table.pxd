# The leaf loops. `vector.pyx` fills this table once for each instruction set.

cdef enum:
    PADDING = 16  # arrays of codes and of floats are padded to a multiple of this
    SINGLE_RUN = 1024  # products summed in single precision before they join a double

ctypedef struct Strided:  # a dense matrix as the caller keeps it; strides count elements
    const void* data
    bint single
    Py_ssize_t row_stride, column_stride

ctypedef struct Indices:
    const int* at
    int count

ctypedef struct Lines:  # vectors of `length` doubles; the k-th starts at base + chosen.at[k] * ld
    const double* base
    Py_ssize_t ld
    int length
    Indices chosen

ctypedef struct Summary:  # weighted statistics of a column
    double mean, variance
    double prints[2]  # its covariances with two random vectors

ctypedef struct Codes:  # columns rounded to 8 or 16 bits
    const void* base
    bint fine
    int length  # padded; also the distance between columns

ctypedef struct Triangle:  # a lower Cholesky factor, by columns
    double* base
    Py_ssize_t ld
    int size
    double* inverse_diagonal

ctypedef struct Drift:  # bound <- carry * bound + min(by_norm * reach, by_peak * peak_reach)
    double carry, by_norm, by_peak
    const float* reach
    const float* peak_reach

ctypedef struct Kernels:
    double (*sum)(const double*, int) noexcept nogil
    double (*dot)(const double*, const double*, int) noexcept nogil
    double (*weighted_dot)(const double*, const double*, const double*, int) noexcept nogil
    void (*axpy)(double, const double*, double*, int) noexcept nogil
    void (*multiply)(const double*, const double*, double*, int) noexcept nogil
    double (*narrow_dot)(const float*, const float*, int) noexcept nogil
    void (*narrow_axpy)(float, const float*, float*, int) noexcept nogil
    void (*combine)(Lines, const double*, double*) noexcept nogil
    void (*cross)(Lines, const double*, Py_ssize_t, int, double*, Py_ssize_t) noexcept nogil
    void (*forward)(Triangle, double*, Py_ssize_t, int) noexcept nogil
    void (*backward)(Triangle, double*) noexcept nogil
    void (*rotate)(double*, double*, double, double, int) noexcept nogil
    void (*gather)(Strided, Indices, Indices, const double*, const double*, double*,
                   Py_ssize_t) noexcept nogil
    double (*centre)(double*, const double*, const double*, int) noexcept nogil
    Summary (*summarise)(const double*, double, const double*, const double*, int) noexcept nogil
    double (*quantise)(const double*, double, int, bint, void*, double*) noexcept nogil
    void (*code_dots)(Codes, Indices, const float*, double*) noexcept nogil
    int (*drift)(Drift, float*, int, double, int*) noexcept nogil
    void (*exp)(const double*, double*, int) noexcept nogil
    void (*log)(const double*, double*, int) noexcept nogil
