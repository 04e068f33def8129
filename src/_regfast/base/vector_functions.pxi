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
