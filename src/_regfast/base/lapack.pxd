# Matrices are stored by columns. Lengths are 32-bit in SciPy's wheels, so none may be a product of
# two dimensions.

cdef bint factorise(double* lower, int size, Py_ssize_t ld) noexcept nogil
cdef bint solve_square(
    double* matrix, int size, double* sides, int count, Py_ssize_t ld, void* pivots
) noexcept nogil
cdef void times_vector(
    bint single, const void* matrix, bint by_rows, int rows, int columns, Py_ssize_t ld,
    const void* x, void* out,
) noexcept nogil
