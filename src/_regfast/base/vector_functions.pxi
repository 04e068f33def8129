# exp and log over arrays, to a few units in the last place. The C library's take one number a call.

cdef extern from *:
    # log(2) in two parts; the first has 21 trailing zero bits, so its multiples are exact.
    const double LOG2_HIGH "0x1.62e42feep-1"
    const double LOG2_LOW "0x1.a39ef35793c76p-33"


cdef inline vec exp_of(vec x) noexcept nogil:
    """exp(clip(x, -700, 700)), as 2^k exp(r) with |r| <= log(2) / 2."""
    x = smaller(splat(700), larger(splat(-700), x))
    cdef vec shifted = x * splat(1.4426950408889634) + splat(ROUNDER)
    cdef vec k = shifted - splat(ROUNDER)
    cdef vec r = (x - k * splat(LOG2_HIGH)) - k * splat(LOG2_LOW)
    cdef double coefficient = 1.0 / 6227020800.0  # 1 / 13!
    cdef vec odd = splat(coefficient), even = splat(13 * coefficient)  # two chains run side by side
    cdef int order
    for order in range(13, 3, -2):
        coefficient *= order * (order - 1)
        odd = odd * (r * r) + splat(coefficient)
        even = even * (r * r) + splat((order - 2) * coefficient if order > 5 else 0.5)
    return (((odd * r + even) * (r * r) + r) + splat(1)) * from_bits((bits(shifted) + 1023) << 52)


cdef inline vec log_of(vec x) noexcept nogil:
    """log(max(x, 1e-300)), as k log(2) + 2 atanh((m - 1) / (m + 1)) with x = 2^k m."""
    x = larger(splat(1e-300), x)
    cdef vec k = from_bits((bits(x * splat(1.4142135623730951)) >> 52) + bits(splat(ROUNDER)))
    cdef vec m = from_bits(bits(x) - ((bits(k) - 1023) << 52))
    cdef vec s = (m - splat(1)) / (m + splat(1)), series = splat(0)
    cdef int order
    k -= splat(ROUNDER + 1023)
    for order in range(21, 0, -2):
        series = series * (s * s) + splat(2.0 / order)
    return k * splat(LOG2_HIGH) + (k * splat(LOG2_LOW) + s * series)


cdef void exp(const double* x, double* out, int n) noexcept nogil:
    cdef int v
    for v in range(vectors(n)):
        store(out, v, n, exp_of(load(x, v, n)))


cdef void log(const double* x, double* out, int n) noexcept nogil:
    cdef int v
    for v in range(vectors(n)):
        store(out, v, n, log_of(load(x, v, n)))


cdef inline singles small_expm1(singles x) noexcept nogil:
    """For |x| <= log(2) / 2."""
    cdef float coefficient = 1.0 / 5040  # 1 / 7!
    cdef singles series = splat_singles(coefficient)
    cdef int order
    for order in range(7, 1, -1):
        coefficient *= order
        series = series * x + splat_singles(coefficient if order > 2 else 1)
    return series * x


cdef inline singles exp_singles(singles x) noexcept nogil:
    """exp(max(x, -40)), for x <= 0. Smaller values would make subnormal products."""
    x = larger_singles(x, splat_singles(-40))
    cdef singles rounded = x * splat_singles(1.44269504) + splat_singles(12582912)
    cdef singles k = rounded - splat_singles(12582912)
    x = (x - k * splat_singles(0.693359375)) + k * splat_singles(2.12194440e-4)
    return (small_expm1(x) + splat_singles(1)) * power_of_two(rounded)


cdef double softmax_move(
    const float* logits, const float* weights, int count, float* move, float* moved, float* spare
) noexcept nogil:
    """For one vector of rows, by class. Before and after the move, a row's largest logit is 0.

    `move` becomes the weighted change in the probabilities, which keeps its digits however small
    it is. Returns its product with the move.
    """
    cdef singles zero = splat_singles(0), top = splat_singles(-INFINITY), d, before, after, rise
    cdef singles old = zero, new = zero, rises = zero, bend = zero
    cdef int k, i
    for k in range(count):
        i = 2 * LANES * k
        top = larger_singles(top, load_singles(logits + i) + load_singles(move + i))
    for k in range(count):
        i = 2 * LANES * k
        d = load_singles(move + i) - top
        after = (load_singles(logits + i) + load_singles(move + i)) - top
        store_singles(moved + i, after)
        before, after = exp_singles(load_singles(logits + i)), exp_singles(after)
        rise = before * small_expm1(d)
        rise = if_greater_singles(d * d, splat_singles(0.12), after - before, rise)
        old, new, rises = old + before, new + after, rises + rise
        store_singles(spare + 2 * i, before)
        store_singles(spare + 2 * i + 2 * LANES, rise)
    rises, new = rises / old, load_singles(weights) / new
    for k in range(count):
        i = 2 * LANES * k
        before, rise = load_singles(spare + 2 * i), load_singles(spare + 2 * i + 2 * LANES)
        rise = (rise - before * rises) * new
        bend += rise * (load_singles(move + i) - top)
        store_singles(move + i, rise)
    return total_singles(bend)
