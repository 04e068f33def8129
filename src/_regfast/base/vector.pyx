"""The leaf loops, compiled once for each instruction set. `kernels` picks a build at import."""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY, sqrt

from _regfast.base.simd cimport (
    LANES, bits, count_bits, exceeds, from_bits, greatest, larger, list_lanes, load, load_narrow,
    load_singles, magnitude, no_singles, prefetch, singles, smaller, splat, store, store8, store16,
    store_narrow, store_singles, total, total_singles, vec, vectors, widen8, widen16, zip_high,
    zip_low,
)
from _regfast.base.table cimport (
    SINGLE_RUN, Codes, Drift, Indices, Kernels, Lines, Strided, Summary, Triangle,
)

cdef extern from *:
    # Adding and then subtracting this rounds a double to an integer, kept in the sum's low bits.
    const double ROUNDER "0x1.8p52"

include "vector_algebra.pxi"
include "vector_columns.pxi"
include "vector_functions.pxi"

cdef Kernels kernels = Kernels(
    sum=sum_of, dot=dot, weighted_dot=weighted_dot, axpy=axpy, multiply=multiply, combine=combine,
    cross=cross, forward=forward, backward=backward, rotate=rotate, gather=gather, centre=centre,
    summarise=summarise, quantise=quantise, code_dots=code_dots, drift=drift, exp=exp, log=log,
    narrow_dot=narrow_dot, narrow_axpy=narrow_axpy,
)
table = PyCapsule_New(&kernels, NULL, NULL)
