"""The leaf loops, compiled once for each instruction set. `kernels` picks a build at import."""

cimport cython
from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memset

from _regfast.base.simd cimport (
    LANES, bits, count_bits, exceeds, exceeds_singles, from_bits, greatest, greatest_single,
    if_greater_singles, larger, larger_singles, list_lanes, load, load_float32, load_singles,
    load_some, magnitude, prefetch, singles, smaller, smaller_singles, splat, splat_singles, store,
    store16, store8, store_float32, store_singles, total, total_singles, vec, vectors, widen16,
    widen8, zip_high, zip_low, load_int8, load_uint8,
)
from _regfast.base.table cimport (
    HIGH, INVERSE, LOOKAHEAD, LOW, MASS, MEMORY, N_TERMS, SINGLE_RUN, ZERO, Codes, ColumnStats,
    Compressed, Drift, Entry, History, Indices, Kernels, LaneScan, LaneState, Lines, Rounding, Side,
    Strided, Track, Triangle, Vectors,
    FLOAT32, FLOAT64, INT8, SMALL_WHOLE, WHOLE_RUN, Variant, WholeVariant,
)

cdef extern from *:
    # Adding and then subtracting this rounds a double to an integer, kept in the sum's low bits.
    const double ROUNDER "0x1.8p52"

include "vector_algebra.pxi"
include "vector_codes.pxi"
include "vector_columns.pxi"
include "vector_functions.pxi"
include "vector_lanes.pxi"

cdef Kernels kernels = Kernels(
    sum=sum_of, dot=dot, weighted_dot=weighted_dot, axpy=axpy, multiply=multiply, combine=combine,
    cross=cross, forward=forward, backward=backward, rotate=rotate, gather=gather, centre=centre,
    column_stats=column_stats, quantise=quantise, code_dots=code_dots, drift=drift, exp=exp,
    log=log, float32_dot=float32_dot, float32_axpy=float32_axpy, combine_many=combine_many,
    byte_dots=byte_dots, call_dots=call_dots, call_combine=call_combine,
    call_estimates=call_estimates, call_dot=call_dot, call_visit=call_visit, as_whole=as_whole,
    whole_gram=whole_gram,
    n_lanes=2 * LANES,
    spread=spread, collect=collect, interleave=interleave, lane_bounds=lane_bounds,
    side=side, lane_weigh=lane_weigh, lane_sweep=lane_sweep,
    lane_overlaps=lane_overlaps, lane_room=lane_room, lane_mix=lane_mix,
)
table = PyCapsule_New(&kernels, NULL, NULL)
