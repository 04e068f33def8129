"""The leaf loops, compiled once for each instruction set. `kernels` picks a build at import."""

cimport cython
from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memset

from _regfast.base.simd cimport (
    LANES, bits, count_bits, exceeds, exceeds_singles, from_bits, greatest, greatest_single,
    if_greater_singles, in_register, larger, larger_singles, list_lanes, load, load_float32,
    load_int8, load_singles, load_some, load_some_singles, load_uint8, magnitude, power_of_two,
    prefetch, singles, smaller, smaller_singles, splat, splat_singles, store, store16, store8,
    store_float32, store_singles, store_some_singles, total, total_singles, vec, vectors, widen16,
    widen8, zip_high, zip_low,
)
from _regfast.base.table cimport (
    DEPTH, FLOAT32, FLOAT64, HIGH, INT8, INVERSE, LOOKAHEAD, LOW, MASS, MEMORY, MOST_NODES, N_TERMS,
    PACKED_BYTES, SINGLE_RUN, SMALL_WHOLE, WHOLE_RUN, ZERO, Blend, Codes, ColumnStats, Compressed,
    Drift, Entry, History, Indices, Kernels, LaneScan, LaneState, Lines, Product, Rounding, Rows,
    Side, SparseProduct, Strided, Track, Triangle, Variant, Vectors, Visit, WholeVariant,
)

cdef extern from *:
    # Adding and then subtracting this rounds a double to an integer, kept in the sum's low bits.
    const double ROUNDER "0x1.8p52"

include "vector_algebra.pxi"
include "vector_codes.pxi"
include "vector_columns.pxi"
include "vector_functions.pxi"
include "vector_lanes.pxi"
include "vector_losses.pxi"
include "vector_products.pxi"

cdef Kernels kernels = Kernels(
    sum=sum_of, dot=dot, weighted_dot=weighted_dot, axpy=axpy, multiply=multiply, combine=combine,
    cross=cross, forward=forward, backward=backward, rotate=rotate, gather=gather, centre=centre,
    column_stats=column_stats, quantise=quantise, code_dots=code_dots, drift=drift, exp=exp,
    log=log, float32_dot=float32_dot, float32_axpy=float32_axpy, combine_many=combine_many,
    byte_dots=byte_dots, call_dots=call_dots, call_combine=call_combine,
    call_estimates=call_estimates, call_dot=call_dot, call_visit=call_visit, as_whole=as_whole,
    whole_gram=whole_gram,
    logistic=logistic, tweedie=tweedie, tweedie_gap=tweedie_gap, pearson=pearson, softmax=softmax,
    softmax_bend=softmax_bend,
    product=product, sparse_product=sparse_product, blend_squares=blend_squares,
    softmax_move=softmax_move,
    n_lanes=2 * LANES,
    spread=spread, collect=collect, interleave=interleave, lane_bounds=lane_bounds,
    side=side, lane_weigh=lane_weigh, lane_sweep=lane_sweep,
    lane_overlaps=lane_overlaps, lane_room=lane_room, lane_mix=lane_mix,
)
table = PyCapsule_New(&kernels, NULL, NULL)
