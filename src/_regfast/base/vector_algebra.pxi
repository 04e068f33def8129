# Products of vectors and of scattered columns, which BLAS would first have to copy together.

cdef enum:
    PANEL = 8  # columns of a triangle handled at once


cdef double sum_of(const double* x, int n) noexcept nogil:
    cdef vec sums = splat(0)
    cdef int v
    for v in range(vectors(n)):
        sums += load(x, v, n)
    return total(sums)


cdef inline double dot(const double* a, const double* b, int n) noexcept nogil:
    return weighted_dot(a, b, NULL, n)


cdef inline double weighted_dot(
    const double* a, const double* b, const double* weights, int n
) noexcept nogil:
    """sum(a * b * weights), where no weights means ones."""
    cdef vec[4] sums
    cdef vec term
    cdef int v, k, runs = n // (4 * LANES)
    for k in range(4):
        sums[k] = splat(0)
    for v in range(0, 4 * runs, 4):
        for k in range(4):
            term = load(a, v + k, n) * load(weights, v + k, n) if weights else load(a, v + k, n)
            sums[k] += term * load(b, v + k, n)
    for v in range(4 * runs, vectors(n)):
        term = load(a, v, n) * load(weights, v, n) if weights else load(a, v, n)
        sums[0] += term * load(b, v, n)
    return total((sums[0] + sums[1]) + (sums[2] + sums[3]))


cdef Side side(const double* r, double sign, const double* inverse_weights, int n) noexcept nogil:
    """No inverse weights means that all are n."""
    cdef vec part, totals = splat(0), squares = splat(0)
    cdef int v
    for v in range(vectors(n)):
        part = larger(splat(sign) * load(r, v, n), splat(0))
        totals += part
        squares += part * part * (load(inverse_weights, v, n) if inverse_weights else splat(1))
    return Side(total(totals), total(squares) * (1 if inverse_weights else n))


cdef inline void axpy(double factor, const double* x, double* y, int n) noexcept nogil:
    """y += factor * x"""
    add_lines(&x, &factor, 1, y, n)


cdef double float32_dot(const float* a, const float* b, int n) noexcept nogil:
    """For a padded length."""
    cdef singles even = splat_singles(0), odd = splat_singles(0)
    cdef int v, i
    for v in range(n // (2 * LANES)):
        i = v * 2 * LANES
        even, odd = odd, even + load_singles(a + i) * load_singles(b + i)
    return total_singles(even + odd)


cdef void float32_axpy(float factor, const float* x, float* y, int n) noexcept nogil:
    cdef int v, i
    for v in range(n // (2 * LANES)):
        i = v * 2 * LANES
        store_singles(y + i, load_singles(y + i) + factor * load_singles(x + i))


cdef void multiply(const double* a, const double* b, double* out, int n) noexcept nogil:
    cdef int v
    for v in range(vectors(n)):
        store(out, v, n, load(a, v, n) * load(b, v, n))


cdef inline void add_lines(
    const double** lines, const double* factors, int count, double* out, int n
) noexcept nogil:
    """out += factors @ lines, for a count of at most PANEL that is known when compiling."""
    cdef vec[PANEL] factor
    cdef (const double*)[PANEL] line
    cdef vec running
    cdef int v, k
    for k in range(count):
        factor[k], line[k] = splat(factors[k]), lines[k]
    for v in range(vectors(n)):
        running = load(out, v, n)
        for k in range(count):
            running += factor[k] * load(line[k], v, n)
        store(out, v, n, running)


cdef inline const double* line_at(const Lines* lines, int k) noexcept nogil:
    return lines.base + (lines.chosen.at[k] if lines.chosen.at else k) * lines.ld


cdef void combine(Lines lines, const double* factors, double* out) noexcept nogil:
    """out += factors @ lines"""
    cdef (const double*)[PANEL] some
    cdef int first, k, whole = lines.chosen.count - lines.chosen.count % 8
    for first in range(0, whole, 8):
        for k in range(8):
            some[k] = line_at(&lines, first + k)
        add_lines(some, factors + first, 8, out, lines.length)
    for k in range(whole, lines.chosen.count):
        some[k - whole] = line_at(&lines, k)
    k = lines.chosen.count & 4
    if k:
        add_lines(some, factors + whole, 4, out, lines.length)
    for k in range(k, lines.chosen.count - whole):
        axpy(factors[whole + k], some[k], out, lines.length)


cdef void combine_many(Lines lines, Vectors factors, Vectors out, Py_ssize_t ahead) noexcept nogil:
    """out = factors @ lines. It fetches the cells that lie `ahead`, or by default the next ones."""
    ahead = ahead or 6 * LANES
    while out.count > 0:
        if out.count > LANES // 2:
            combine_some(&lines, &factors, &out, ahead, LANES)
        else:
            combine_some(&lines, &factors, &out, ahead, LANES // 2)
        factors.base, out.base = factors.base + LANES * factors.ld, out.base + LANES * out.ld
        out.count -= LANES


cdef inline void combine_some(
    const Lines* lines, const Vectors* factors, const Vectors* out, Py_ssize_t ahead, int width
) noexcept nogil:
    cdef int v, whole = lines.length // (3 * LANES)
    for v in range(whole):
        combine_tile(lines, factors, out, ahead, width, 3 * v * LANES, 3 * LANES)
    for v in range(3 * whole, vectors(lines.length)):
        combine_tile(lines, factors, out, ahead, width, v * LANES,
                     min(LANES, lines.length - v * LANES))


cdef inline void combine_tile(
    const Lines* lines, const Vectors* factors, const Vectors* out, Py_ssize_t ahead, int width,
    int start, int n,
) noexcept nogil:
    """For three vectors of entries, or at most one, and up to `width` of the outputs."""
    cdef vec[3 * 8] sums
    cdef vec[3] x
    cdef (const double*)[8] factor
    cdef const double* line
    cdef int k, a, b, height = 3 if n > LANES else 1
    for b in range(width):
        factor[b] = factors.base + min(b, out.count - 1) * factors.ld
        for a in range(height):
            sums[b * height + a] = splat(0)
    for k in range(lines.chosen.count):
        line = line_at(lines, k) + start
        for a in range(height):
            prefetch(line + ahead + a * LANES)
            x[a] = in_register(load(line, a, n))
        for b in range(width):
            for a in range(height):
                sums[b * height + a] += splat(factor[b][k]) * x[a]
    for b in range(width):
        for a in range(height):
            store(out.base + min(b, out.count - 1) * out.ld + start, a, n, sums[b * height + a])


cdef inline vec totals(vec* some) noexcept nogil:
    """The sum of each of LANES vectors, which are overwritten."""
    cdef int i, half = LANES // 2, _round
    for _round in range(count_bits(LANES - 1)):
        for i in range(half):
            some[i] = zip_low(some[i], some[i + half]) + zip_high(some[i], some[i + half])
        half //= 2
    return some[0]


cdef inline void tile(
    const double** lines, int height, const double** others, int width, int n, double* out
) noexcept nogil:
    """out[b * height + a] = lines[a] @ others[b], for a shape that is known when compiling."""
    cdef vec[3][8] sums
    cdef vec[3 * 8] listed  # `sums` stays in registers only if its loops are short
    cdef Py_ssize_t i
    cdef int a, b
    for b in range(3):
        for a in range(8):
            sums[b][a] = splat(0)
    for i in range(n // LANES):
        add_products(lines, height, others, width, i * LANES, LANES, sums)
    if n % LANES:
        add_products(lines, height, others, width, n - n % LANES, n % LANES, sums)
    for b in range(3):
        for a in range(8):
            listed[b * height + a] = sums[b][a]
    for a in range(vectors(height * width)):
        store(out, a, height * width, totals(listed + a * LANES))


cdef inline void add_products(
    const double** lines, int height, const double** others, int width, Py_ssize_t start, int count,
    vec[8]* sums,
) noexcept nogil:
    cdef vec[3] other
    cdef vec x
    cdef int a, b
    for b in range(width):
        other[b] = in_register(load(others[b] + start, 0, count))
    for a in range(height):
        x = load(lines[a] + start, 0, count)
        x = in_register(x) if width > 1 else x
        for b in range(width):
            sums[b][a] += x * other[b]


cdef inline void cross_tiles(
    const Lines* near, int height, const Lines* far, double* out, Py_ssize_t near_step,
    Py_ssize_t far_step,
) noexcept nogil:
    """Keeps `height` of the near lines in the first-level cache while the far ones pass by."""
    cdef (const double*)[8] some
    cdef (const double*)[3] others
    cdef double[3 * 8] products
    cdef double* target
    cdef int turn, first, other, width, a, b, n = near.length
    for turn in range((near.chosen.count + height - 1) // height):
        first = turn * height
        for a in range(height):
            some[a] = line_at(near, min(first + a, near.chosen.count - 1))
        for other in range(0, far.chosen.count, 3):
            width = min(3, far.chosen.count - other)
            for b in range(width):
                others[b] = line_at(far, other + b)
            if width == 3:
                tile(some, height, others, 3, n, products)
            elif width == 2:
                tile(some, height, others, 2, n, products)
            else:
                tile(some, height, others, 1, n, products)
            for b in range(width):
                target = out + (other + b) * far_step + first * near_step
                if near_step == 1 and height == LANES:
                    a = min(height, near.chosen.count - first)
                    store(target, 0, a, load(target, 0, a) + load(products, b, 3 * 8))
                    continue
                for a in range(min(height, near.chosen.count - first)):
                    target[a * near_step] += products[height * b + a]


cdef void cross(
    Lines lines, const double* others, Py_ssize_t ld, int count, double* out, Py_ssize_t out_ld
) noexcept nogil:
    """out[b, a] += lines[a] @ others[b], for `count` others that are `ld` apart."""
    cdef Lines vectors = Lines(others, ld, lines.length, Indices(NULL, count))
    if LANES < 8 or count < 3 or lines.chosen.count < 8:  # only these vectors have 32 registers
        cross_tiles(&lines, 4, &vectors, out, 1, out_ld)
    elif count == 8:
        cross_tiles(&vectors, 8, &lines, out, out_ld, 1)
    else:
        cross_tiles(&lines, 8, &vectors, out, 1, out_ld)


cdef void forward(Triangle lower, double* sides, Py_ssize_t ld, int count) noexcept nogil:
    """sides[b] = solve(lower, sides[b]), for `count` sides that are `ld` apart."""
    cdef double[3 * PANEL] solved
    cdef const double* corner
    cdef double* side
    cdef double x
    cdef int first, width, rest, other, some, b, i, k
    for first in range(0, lower.size, 8):
        width = min(PANEL, lower.size - first)
        rest = lower.size - first - width
        corner = lower.base + first * (lower.ld + 1)
        for other in range(0, count, 3):
            some = min(3, count - other)
            side = sides + other * ld + first
            for i in range(width):
                for b in range(some):
                    x = side[b * ld + i]
                    for k in range(i):
                        x -= corner[k * lower.ld + i] * solved[b * PANEL + k]
                    side[b * ld + i] = solved[b * PANEL + i] = x * lower.inverse_diagonal[first + i]
            if rest and some == 3 and LANES == 8:  # only these vectors have the registers for it
                eliminate(corner + PANEL, lower.ld, solved, 3, side + PANEL, ld, rest)
                continue
            for b in range(some if rest else 0):
                eliminate(corner + PANEL, lower.ld, solved + b * PANEL, 1, side + b * ld + PANEL,
                          ld, rest)


cdef inline void eliminate(
    const double* panel, Py_ssize_t panel_ld, const double* solved, int count, double* sides,
    Py_ssize_t ld, int n,
) noexcept nogil:
    """sides[b] -= solved[b] @ panel, for a count that is known when compiling."""
    cdef vec[3 * PANEL] factor
    cdef vec[3] running
    cdef vec x
    cdef int v, b, k
    for k in range(count * PANEL):
        factor[k] = splat(solved[k])
    for v in range(vectors(n)):
        for b in range(count):
            running[b] = load(sides + b * ld, v, n)
        for k in range(PANEL):
            x = load(panel + k * panel_ld, v, n)
            x = in_register(x) if count > 1 else x
            for b in range(count):
                running[b] -= factor[b * PANEL + k] * x
        for b in range(count):
            store(sides + b * ld, v, n, running[b])


cdef void backward(Triangle lower, double* side) noexcept nogil:
    """side = solve(lower.T, side)"""
    cdef (const double*)[PANEL] below
    cdef double[PANEL] known
    cdef const double* corner
    cdef const double* later
    cdef double x
    cdef int panel, first, width, rest, i, k
    for panel in range((lower.size + PANEL - 1) // PANEL - 1, -1, -1):
        first = panel * PANEL
        width = min(PANEL, lower.size - first)
        rest = lower.size - first - width
        corner = lower.base + first * (lower.ld + 1)
        if rest:
            for k in range(PANEL):
                below[k] = corner + k * lower.ld + PANEL
            later = side + first + PANEL
            tile(below, PANEL, &later, 1, rest, known)
        for i in range(width - 1, -1, -1):
            x = side[first + i] - known[i] if rest else side[first + i]
            for k in range(width - 1, i, -1):
                x -= corner[i * lower.ld + k] * side[first + k]
            side[first + i] = x * lower.inverse_diagonal[first + i]


cdef void rotate(double* a, double* b, double cosine, double sine, int n) noexcept nogil:
    """a, b = cosine * a + sine * b, cosine * b - sine * a"""
    cdef vec x, y
    cdef int v
    for v in range(vectors(n)):
        x, y = load(a, v, n), load(b, v, n)
        store(a, v, n, splat(cosine) * x + splat(sine) * y)
        store(b, v, n, splat(cosine) * y - splat(sine) * x)
