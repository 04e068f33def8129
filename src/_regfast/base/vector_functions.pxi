# exp and log over arrays, to a few units in the last place. The C library's take one number a call.

cdef extern from *:
    # log(2) in two parts; the first has 21 trailing zero bits, so its multiples are exact.
    const double LOG2_HIGH "0x1.62e42feep-1"
    const double LOG2_LOW "0x1.a39ef35793c76p-33"


cdef void exp(const double* x, double* out, int n) noexcept nogil:
    """out = exp(clip(x, -700, 700)), as 2^k exp(r) with |r| <= log(2) / 2."""
    cdef vec clipped, shifted, k, r, series
    cdef double coefficient
    cdef int v, order
    for v in range(vectors(n)):
        clipped = smaller(splat(700), larger(splat(-700), load(x, v, n)))
        shifted = clipped * splat(1.4426950408889634) + splat(ROUNDER)
        k = shifted - splat(ROUNDER)
        r = (clipped - k * splat(LOG2_HIGH)) - k * splat(LOG2_LOW)
        coefficient = 1.0 / 6227020800.0  # 1 / 13!
        series = splat(coefficient)
        for order in range(13, 0, -1):
            coefficient *= order
            series = series * r + splat(coefficient if order > 2 else 1)
        store(out, v, n, series * from_bits((bits(shifted) + 1023) << 52))


cdef void log(const double* x, double* out, int n) noexcept nogil:
    """out = log(max(x, 1e-300)), as k log(2) + 2 atanh((m - 1) / (m + 1)) with x = 2^k m."""
    cdef vec clipped, k, m, s, series
    cdef int v, order
    for v in range(vectors(n)):
        clipped = larger(splat(1e-300), load(x, v, n))
        k = from_bits((bits(clipped * splat(1.4142135623730951)) >> 52) + bits(splat(ROUNDER)))
        m = from_bits(bits(clipped) - ((bits(k) - 1023) << 52))
        k -= splat(ROUNDER + 1023)
        s = (m - splat(1)) / (m + splat(1))
        series = splat(0)
        for order in range(21, 0, -2):
            series = series * (s * s) + splat(2.0 / order)
        store(out, v, n, k * splat(LOG2_HIGH) + (k * splat(LOG2_LOW) + s * series))
