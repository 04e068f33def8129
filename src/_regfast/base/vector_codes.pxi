# Products with columns that are read in place: genotype calls, and bytes.

cdef extern from "calls.h" nogil:
    ctypedef double call_table
    ctypedef float singles_table
    ctypedef short shorts_table
    ctypedef short shorts  # 4 * LANES of them
    ctypedef int ints  # 2 * LANES
    call_table table_of(const double* values)
    singles_table table_of_singles(const double* values, float factor)
    shorts_table table_of_shorts(const short* values)
    vec pick(call_table table, const unsigned char* calls, int v)
    singles pick_singles(singles_table table, ints words, int s)
    shorts pick_shorts(shorts_table table, shorts words, int s)
    shorts load_shorts(const void* p)
    ints load_ints(const void* p)
    ints no_ints()
    ints pair_products(shorts a, shorts b)  # a[0] * b[0] + a[1] * b[1], ...
    singles half_of(ints pairs, bint high)
    singles as_singles(ints x)
    int total_ints(ints x)

ctypedef fused Byte:
    signed char
    unsigned char

cdef enum:
    SPAN = 2048  # neighbouring columns that are read together, if X is stored by rows
    WIDEST_GAP = 256  # between two of them; anything nearer is fetched anyway
    PANEL_COLUMNS = 128  # of whole numbers, which stay in the second-level cache


cdef void call_dots(
    const Variant* variants, int count, int start, Vectors others, double* out, Py_ssize_t ld
) noexcept nogil:
    """out[b, a] += variants[a][start:] @ others[b]. The start is a multiple of 4."""
    cdef int first, b, width = LANES // 2  # as many as the registers hold
    for first in range(0, count, 4):
        b = 0
        while b + width <= others.count:
            dots_tile(variants + first, count - first, start, others, b, width, out + first, ld)
            b += width
        for b in range(b, others.count):
            dots_tile(variants + first, count - first, start, others, b, 1, out + first, ld)


cdef inline void dots_tile(
    const Variant* variants, int count, int start, Vectors others, int first, int width,
    double* out, Py_ssize_t ld,
) noexcept nogil:
    """Four variants with `width` vectors."""
    cdef (const unsigned char*)[4] calls, following
    cdef call_table[4] tables
    cdef vec[16] sums
    cdef double[16] totals
    cdef vec[4] x
    cdef vec z
    cdef int a, b, v, n = others.length
    for a in range(4):
        calls[a] = variants[min(a, count - 1)].calls + start // 4
        following[a] = variants[min(a + 4, count - 1)].calls + start // 4
        tables[a] = table_of(variants[min(a, count - 1)].values)
        for b in range(width):
            sums[4 * b + a] = splat(0)
    for v in range(vectors(n)):
        if v & 7 == 0:
            prefetch(following[v >> 3 & 3] + v * LANES // 4)
        for b in range(width):
            x[b] = load(others.base + (first + b) * others.ld, v, n)
        for a in range(4):
            z = pick(tables[a], calls[a], v)
            for b in range(width):
                sums[4 * b + a] += z * x[b]
    for a in range(4 * width):  # `sums` stays in registers only if all its indices are constant
        totals[a] = total(sums[a])
    for b in range(width):
        for a in range(min(4, count)):
            out[(first + b) * ld + a] += totals[4 * b + a]


cdef double call_dot(
    const Variant* variant, const double* weights, const double* other, int n
) noexcept nogil:
    """sum(variant * weights * other), where no weights means ones."""
    cdef call_table table = table_of(variant.values)
    cdef vec x, a = splat(0), b = splat(0), c = splat(0), d = splat(0)
    cdef int v
    for v in range(vectors(n)):
        x = load(other, v, n) * load(weights, v, n) if weights else load(other, v, n)
        a, b, c, d = b, c, d, a + pick(table, variant.calls, v) * x
    return total((a + b) + (c + d))


cdef void call_combine(
    const Variant* variants, int count, int start, int n, double* out
) noexcept nogil:
    """out[:n] += the sum of variants[a][start:]"""
    cdef int first
    for first in range(0, count - 3, 4):
        add_variants(variants + first, count - first, 4, start, n, out)
    for first in range(count - count % 4, count):
        add_variants(variants + first, count - first, 1, start, n, out)


cdef inline void add_variants(
    const Variant* variants, int count, int width, int start, int n, double* out
) noexcept nogil:
    cdef (const unsigned char*)[4] calls, following
    cdef call_table[4] tables
    cdef vec x
    cdef int a, v
    for a in range(4):
        following[a] = variants[min(a + width, count - 1)].calls + start // 4
    for a in range(width):
        calls[a], tables[a] = variants[a].calls + start // 4, table_of(variants[a].values)
    for v in range(vectors(n)):
        if v & 7 == 0:
            prefetch(following[v >> 3 & 3] + v * LANES // 4)
        x = load(out, v, n)
        for a in range(width):
            x += pick(tables[a], calls[a], v)
        store(out, v, n, x)


cdef double call_visit(const Visit* visit, int start, int stop) noexcept nogil:
    """On these rows, which are whole chunks. See `dealt`."""
    if not visit.added:
        return visit_rows(visit, False, False, start, stop)
    cdef int middle = min(max(visit.n_ones, start), stop)
    cdef double product = visit_rows(visit, True, False, start, middle) if start < middle else 0
    return product + visit_rows(visit, True, True, middle, stop) if middle < stop else product


cdef inline double visit_rows(
    const Visit* visit, bint adds, bint weighs, int start, int stop
) noexcept nogil:
    cdef const Variant* moved = visit.added if adds else visit.read
    cdef singles_table added_table = table_of_singles(moved.values, visit.move)
    cdef singles_table read_table = table_of_singles(visit.read.values, 1)
    cdef const unsigned char* added = moved.calls
    cdef const unsigned char* read = visit.read.calls
    cdef const unsigned short* weights = visit.weights + start
    cdef float* image = visit.image + start
    cdef ints added_words, read_words
    cdef singles[4] sums
    cdef singles x, move
    cdef int chunk, _byte, s
    for s in range(4):
        sums[s] = splat_singles(0)
    for chunk in range(start // (32 * LANES), stop // (32 * LANES)):
        prefetch(read + chunk * 8 * LANES + 3072)
        added_words = load_ints(added + chunk * 8 * LANES)
        read_words = load_ints(read + chunk * 8 * LANES)
        for _byte in range(4):
            for s in range(4):
                x = load_singles(image + s * 2 * LANES)
                if adds:
                    move = pick_singles(added_table, added_words, s)
                    if weighs:
                        x += move * half_of(load_ints(weights + s // 2 * 4 * LANES), s % 2)
                    else:
                        x += move
                    store_singles(image + s * 2 * LANES, x)
                sums[s] += pick_singles(read_table, read_words, s) * x
            image, weights = image + 8 * LANES, weights + 8 * LANES
            added_words >>= 8
            read_words >>= 8
    return total_singles((sums[0] + sums[1]) + (sums[2] + sums[3]))


cdef void call_estimates(
    const WholeVariant* variants, Indices chosen, const short* other, int n, double* out
) noexcept nogil:
    """out[k] = variants[chosen[k]] @ other, for |other| <= LARGEST_WHOLE. See `dealt`.

    Each chunk's sums are exact, and are added up in single precision.
    """
    cdef (const unsigned char*)[4] calls, following
    cdef shorts_table[4] tables
    cdef singles[4] totals
    cdef shorts[4] words
    cdef ints[4] sums
    cdef const short* x
    cdef int first, chunk, a, _byte, s, last = chosen.count - 1
    for first in range(0, chosen.count, 4):
        for a in range(4):
            calls[a] = variants[chosen.at[min(first + a, last)]].calls
            following[a] = variants[chosen.at[min(first + a + 4, last)]].calls
            tables[a] = table_of_shorts(variants[chosen.at[min(first + a, last)]].values)
            totals[a] = splat_singles(0)
        x = other
        for chunk in range((n + 32 * LANES - 1) // (32 * LANES)):
            for a in range(4):
                prefetch(following[a] + chunk * 8 * LANES)
                words[a], sums[a] = load_shorts(calls[a] + chunk * 8 * LANES), no_ints()
            for _byte in range(2):
                for s in range(4):
                    for a in range(4):
                        sums[a] += pair_products(pick_shorts(tables[a], words[a], s),
                                                 load_shorts(x))
                    x += 4 * LANES
                for a in range(4):
                    words[a] >>= 8
            for a in range(4):
                totals[a] += as_singles(sums[a])
        for a in range(4):
            if first + a <= last:
                out[first + a] = total_singles(totals[a])


cdef void byte_dots(
    Strided source, Indices columns, const short* other, int n, double* out
) noexcept nogil:
    """out[k] = X[:, columns[k]] @ other exactly, for |other| <= LARGEST_WHOLE."""
    if source.cell == INT8:
        byte_dots_of(<const signed char*> source.data, source, columns, other, n, out)
    else:
        byte_dots_of(<const unsigned char*> source.data, source, columns, other, n, out)


cdef inline void byte_dots_of(
    const Byte* data, Strided source, Indices columns, const short* other, int n, double* out
) noexcept nogil:
    """The compiler turns these loops into the CPU's 16-bit multiply-adds."""
    cdef int[SPAN] sums
    cdef const Byte* cells
    cdef Py_ssize_t i, j, run, start, length, width, step = source.row_stride
    cdef int k, stop, one, first = 0
    cdef bint by_rows = source.column_stride == 1 and step != 1
    memset(out, 0, columns.count * sizeof(double))
    while first < columns.count:
        stop = first + 1
        while by_rows and stop < columns.count and columns.at[stop] - columns.at[first] < SPAN and (
            0 < columns.at[stop] - columns.at[stop - 1] < WIDEST_GAP
        ):
            stop += 1
        width = columns.at[stop - 1] - columns.at[first] + 1
        for run in range((n + WHOLE_RUN - 1) // WHOLE_RUN):
            start, length, one = run * WHOLE_RUN, min(n - run * WHOLE_RUN, WHOLE_RUN), 0
            cells = data + columns.at[first] * source.column_stride + start * step
            if width > 1:
                memset(sums, 0, width * sizeof(int))
                for i in range(length):
                    add_row(cells + i * step, other[start + i], width, sums, 4 * step)
            elif step == 1:
                for i in range(length):
                    one += <short> cells[i] * other[start + i]
            else:
                for i in range(length):
                    one += cells[i * step] * other[start + i]
            for k in range(first, stop):
                j = columns.at[k] - columns.at[first]
                out[k] += sums[j] if width > 1 else one
        first = stop


cdef inline void add_row(
    const Byte* row, short factor, Py_ssize_t width, int* sums, Py_ssize_t ahead
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(0, width, 64):
        prefetch(row + ahead + j)
    for j in range(width):
        sums[j] += <short> row[j] * factor


cdef bint as_whole(const double* x, int n, short* out) noexcept nogil:
    """Whether x has only whole numbers up to SMALL_WHOLE. If so, they fill whole vectors of out."""
    cdef vec value, misses = splat(0)
    cdef int v
    for v in range(vectors(n)):
        value = larger(smaller(load(x, v, n), splat(SMALL_WHOLE)), splat(-SMALL_WHOLE))
        misses += magnitude(load(x, v, n) - ((value + ROUNDER) - ROUNDER))
        store16(out + v * LANES, value)
    return total(misses) == 0


cdef void whole_gram(
    const short* columns, int length, int count, const double* sums, double n, double scale,
    double* out, Py_ssize_t ld,
) noexcept nogil:
    """out[a, b] += scale * (n * columns[a] @ columns[b] - sums[a] * sums[b]), where a <= b.

    The bracket is exact. The columns are `length` apart, and are padded to a multiple of 4.
    """
    cdef ints[16] products
    cdef double[16] totals
    cdef shorts[4] x
    cdef int panel, stop, a, b, i, j, v
    for panel in range((count + PANEL_COLUMNS - 1) // PANEL_COLUMNS):
        stop = min((panel + 1) * PANEL_COLUMNS, count)
        for a in range(0, stop, 4):
            for b in range(max(a, panel * PANEL_COLUMNS), stop, 4):
                for i in range(16):
                    products[i] = no_ints()
                for v in range(length // (4 * LANES)):
                    for j in range(4):
                        x[j] = load_shorts(columns + (b + j) * length + v * 4 * LANES)
                    for i in range(4):
                        for j in range(4):
                            products[4 * i + j] += pair_products(
                                load_shorts(columns + (a + i) * length + v * 4 * LANES), x[j]
                            )
                for i in range(16):
                    totals[i] = total_ints(products[i])
                for i in range(a, min(a + 4, count)):
                    for j in range(b, min(b + 4, count)):
                        out[i * ld + j] += scale * (
                            n * totals[4 * (i - a) + j - b] - sums[i] * sums[j]
                        )
