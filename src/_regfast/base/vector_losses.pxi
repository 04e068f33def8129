# The losses that tall data spends most of its time in. Their families give the formulas.

cdef enum:
    STRETCH = 128  # rows whose sums over the classes are kept at hand


cdef double logistic(Rows rows, bint even) noexcept nogil:
    """With `even` weights, the logarithms are taken of products, which stay below 2^count."""
    cdef vec eta, sign, tail, weights, surprise, losses = splat(0), products = splat(1)
    cdef int v, n = rows.count
    for v in range(vectors(n)):
        eta, weights = load(rows.eta, v, n), load(rows.weights, v, n)
        sign = from_bits((bits(eta) ^ bits(magnitude(eta))) | bits(splat(1)))
        tail = exp_of(-magnitude(eta))
        # Measuring from the nearer of 0 and 1 keeps the digits of a small residual.
        surprise = load(rows.y, v, n) - (splat(0.5) + splat(0.5) * sign)
        store(rows.residual, v, n, weights * (surprise + sign * tail / (splat(1) + tail)))
        losses -= weights * surprise * eta
        if even:
            products *= splat(1) + tail * inside(v, n)
        else:
            losses += weights * log_of(splat(1) + tail)
    return total(losses + splat(rows.weights[0]) * log_of(products))


cdef inline vec growth(vec eta, double rate) noexcept nogil:
    return exp_of(splat(rate) * eta) if rate else splat(1)


cdef inline vec area(vec term, vec eta, double rate) noexcept nogil:
    """An antiderivative in eta of a multiple of growth(eta, rate)."""
    cdef double inverse = 1 / rate
    return term * (splat(inverse) if rate else eta)


cdef double tweedie(Rows rows, double falling, double rising) noexcept nogil:
    cdef vec eta, weights, a, b, losses = splat(0)
    cdef int v, n = rows.count
    for v in range(vectors(n)):
        eta, weights = load(rows.eta, v, n), load(rows.weights, v, n)
        a, b = load(rows.y, v, n) * growth(eta, -falling), growth(eta, rising)
        store(rows.residual, v, n, weights * (a - b))
        losses += weights * (area(b, eta, rising) - area(a, eta, -falling))
    return total(losses)


cdef inline vec divergence(vec change, double rate) noexcept nogil:
    """(u log u - u + 1) / rate, with u = 1 + rate * change."""
    cdef vec u = larger(splat(1) + splat(rate) * change, splat(0))
    cdef double inverse = 1 / rate
    return (u * log_of(u) - (u - splat(1))) * splat(inverse) if rate else splat(0)


cdef double tweedie_gap(Rows rows, double falling, double rising, double scale) noexcept nogil:
    cdef vec eta, a, b, change, gaps = splat(0)
    cdef int v, n = rows.count
    for v in range(vectors(n)):
        eta = load(rows.eta, v, n)
        a = (load(rows.y, v, n) + (splat(1) - inside(v, n))) * growth(eta, -falling)
        b = growth(eta, rising)
        change = splat(scale - 1) * (a - b) / (splat(falling) * a + splat(rising) * b)
        gaps += load(rows.weights, v, n) * (
            a * divergence(change, falling) - b * divergence(change, -rising)
        )
    return total(gaps)


cdef double pearson(Rows rows, double ceiling) noexcept nogil:
    """At least sum(weights (y - m)^2 / (m (1 - m / ceiling))), for the means m of the residuals."""
    cdef vec y, weights, residual, variance, sums = splat(0), inverse = splat(1 / ceiling)
    cdef int v, n = rows.count
    for v in range(vectors(n)):
        y, weights = load(rows.y, v, n), load(rows.weights, v, n)
        residual = load(rows.residual, v, n)
        variance = weights * (splat(1) - y * inverse) + residual * inverse
        variance *= weights * y - residual
        variance -= splat(1e-15) * weights * magnitude(residual)  # the rounding of a far-off mean
        sums += residual * residual * weights / larger(variance, splat(1e-300))
    return total(sums)


cdef double softmax(
    Vectors eta, const double* factors, double sign, double* out, double* tops
) noexcept nogil:
    """out = sign * factors * the classes' probabilities, laid out like `eta`.

    Sets each row's largest eta in `tops`, and returns factors @ log(sum(exp(eta - tops))). No
    factors means ones.
    """
    cdef vec[STRETCH] largest, sums
    cdef vec term, logs = splat(0)
    cdef Py_ssize_t start, first
    cdef int k, v, n
    for start in range(0, eta.length, 128):
        n = min(STRETCH, eta.length - start)
        for v in range(vectors(n)):
            largest[v], sums[v] = splat(-INFINITY), splat(0)
        for k in range(eta.count):
            for v in range(vectors(n)):
                largest[v] = larger(largest[v], load(eta.base + k * eta.ld + start, v, n))
        for k in range(eta.count):
            first = k * eta.ld + start
            for v in range(vectors(n)):
                term = exp_of(load(eta.base + first, v, n) - largest[v])
                sums[v] += term
                store(out + first, v, n, term)
        for v in range(vectors(n)):
            term = load(factors + start, v, n) if factors else inside(v, n)
            logs += term * log_of(sums[v])
            store(tops + start, v, n, largest[v])
            sums[v] = splat(sign) * term / sums[v]
        for k in range(eta.count):
            first = k * eta.ld + start
            for v in range(vectors(n)):
                store(out + first, v, n, load(out + first, v, n) * sums[v])
    return total(logs)


cdef void softmax_bend(
    Vectors move, const double* probs, const double* weights, double least
) noexcept nogil:
    """move = weights * (probs * (move - its mean under probs) + least * move)"""
    cdef vec[STRETCH] means
    cdef vec x
    cdef Py_ssize_t start, first
    cdef int k, v, n
    for start in range(0, move.length, 128):
        n = min(STRETCH, move.length - start)
        for v in range(vectors(n)):
            means[v] = splat(0)
        for k in range(move.count):
            first = k * move.ld + start
            for v in range(vectors(n)):
                means[v] += load(probs + first, v, n) * load(move.base + first, v, n)
        for k in range(move.count):
            first = k * move.ld + start
            for v in range(vectors(n)):
                x = load(move.base + first, v, n)
                x = load(probs + first, v, n) * (x - means[v]) + splat(least) * x
                store(move.base + first, v, n, load(weights + start, v, n) * x)
