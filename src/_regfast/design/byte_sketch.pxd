from _regfast.base.table cimport Indices
from _regfast.design.sketch cimport Sketch

ctypedef struct Rounded:  # r = step * q + e for whole numbers q
    double step, sum, mass  # and the sums of q and |q|
    double error  # ||e / sqrt(w)||


cdef Rounded round_off(
    const double* residual, const double* weights, Indices places, short* out
) noexcept nogil


cdef class ByteSketch(Sketch):
    cdef const double[::1] weights
    cdef short* whole
    cdef Rounded rounded
