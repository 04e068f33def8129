# Reading, summarising and rounding the columns of X.

cdef double[8] ONES = [1, 1, 1, 1, 1, 1, 1, 1]

ctypedef fused Real:
    float
    double
    signed char
    unsigned char

ctypedef fused Code:
    signed char
    short


cdef void gather(
    Strided source, Indices rows, Indices columns, const double* shift, const double* factor,
    double* out, Py_ssize_t ld,
) noexcept nogil:
    """out[k] = (X[rows, j] - shift[j]) * factor[j] for j = columns[k]. The rows must rise."""
    cdef const void* data = source.data
    if source.cell == FLOAT64:
        gather_from(<const double*> data, source, rows, columns, shift, factor, out, ld)
    elif source.cell == FLOAT32:
        gather_from(<const float*> data, source, rows, columns, shift, factor, out, ld)
    elif source.cell == INT8:
        gather_from(<const signed char*> data, source, rows, columns, shift, factor, out, ld)
    else:
        gather_from(<const unsigned char*> data, source, rows, columns, shift, factor, out, ld)


cdef inline void gather_from(
    const Real* data, Strided source, Indices rows, Indices columns, const double* shift,
    const double* factor, double* out, Py_ssize_t ld,
) noexcept nogil:
    cdef const Real* column
    cdef const Real* following
    cdef double* target
    cdef double minus, times
    cdef int i, k, j, v
    cdef bint adjacent = rows.at[rows.count - 1] - rows.at[0] == rows.count - 1
    if source.column_stride == 1 and source.row_stride != 1 and rows.count >= 8:
        for k in range((rows.count + 7) // 8):
            i = min(8 * k, rows.count - 8)  # the last eight may overlap those before
            transpose_rows(data, source.row_stride, Indices(rows.at + i, rows.count - i), columns,
                           shift, factor, out + i, ld)
        return
    for k in range(columns.count):
        j = columns.at[k]
        column, target = data + j * source.column_stride, out + k * ld
        minus, times = shift[j], factor[j]
        following = data + columns.at[min(k + 1, columns.count - 1)] * source.column_stride
        if adjacent and source.row_stride == 1:
            # Runs are too short for the hardware to guess, so the next one is fetched meanwhile.
            column, following = column + rows.at[0], following + rows.at[0]
            for v in range(rows.count // LANES):
                prefetch(following + v * LANES)
                store(target + v * LANES, 0, LANES,
                      (load_real(column + v * LANES) - splat(minus)) * splat(times))
            for i in range(rows.count // LANES * LANES, rows.count):
                target[i] = (column[i] - minus) * times
        else:
            for i in range(rows.count):
                prefetch(following + rows.at[i] * source.row_stride)
                target[i] = (column[rows.at[i] * source.row_stride] - minus) * times


cdef inline vec load_real(const Real* x) noexcept nogil:
    if Real is float:
        return load_float32(x)
    elif Real is double:
        return load(x, 0, LANES)
    elif Real is cython.schar:
        return load_int8(x)
    else:
        return load_uint8(x)


cdef inline void transpose_rows(
    const Real* data, Py_ssize_t stride, Indices rows, Indices columns, const double* shift,
    const double* factor, double* out, Py_ssize_t ld,
) noexcept nogil:
    """`gather` for the first eight rows, if X is stored by rows. Prefetches later rows."""
    cdef (const Real*)[8] row, following
    cdef int i, j, apart, k = 0
    cdef int ahead = 8 if columns.count > 16 else 40  # enough to keep the memory busy
    for i in range(8):
        row[i] = data + rows.at[i] * stride
        following[i] = data + rows.at[min(ahead + i, rows.count - 1)] * stride
    while k < columns.count:
        j, apart = columns.at[k], k + LANES > columns.count
        for i in range(0 if apart else LANES):
            apart |= columns.at[k + i] - j - i
        for i in range(8):
            prefetch(following[i] + j)
        if apart:
            for i in range(8):
                out[k * ld + i] = (row[i][j] - shift[j]) * factor[j]
            k += 1
        else:
            for i in range(8 // LANES):
                transpose_square(&row[i * LANES], j, shift + j, factor + j,
                                 out + k * ld + i * LANES, ld)
            k += LANES


cdef inline void transpose_square(
    const Real** rows, int j, const double* shift, const double* factor, double* out, Py_ssize_t ld
) noexcept nogil:
    cdef vec[8] lines
    cdef int i
    for i in range(LANES):
        lines[i] = (load_real(rows[i] + j) - load(shift, 0, LANES)) * load(factor, 0, LANES)
    transpose(lines)
    for i in range(LANES):
        store(out + i * ld, 0, LANES, lines[i])


cdef inline void transpose(vec* lines) noexcept nogil:
    """Zipping the two halves of a square together log2(LANES) times transposes it."""
    cdef vec[8] zipped
    cdef int i, _round
    for _round in range(count_bits(LANES - 1)):
        for i in range(LANES // 2):
            zipped[2 * i] = zip_low(lines[i], lines[i + LANES // 2])
            zipped[2 * i + 1] = zip_high(lines[i], lines[i + LANES // 2])
        for i in range(LANES):
            lines[i] = zipped[i]


cdef double centre(double* x, const double* weights, const double* roots, int n) noexcept nogil:
    """x = (x - mean) * roots, where mean = x @ shares is returned."""
    cdef double mean = dot(x, weights, n)
    cdef int v
    for v in range(vectors(n)):
        store(x, v, n, (load(x, v, n) - splat(mean)) * load(roots, v, n))
    return mean


cdef inline void take_turn(vec* pair, vec term) noexcept nogil:
    pair[0], pair[1] = pair[1], pair[0] + term


cdef ColumnStats column_stats(
    const double* x, double origin, const double* weights, const double* probes, int n
) noexcept nogil:
    """Two passes about `origin`, a value of x, so a constant column has exactly no variance."""
    cdef vec[2] sums, squares, first, second  # pairs, since one running sum would be waited for
    cdef vec deviation, weighted
    cdef ColumnStats stats
    cdef int v
    for v in range(2):
        sums[v] = squares[v] = first[v] = second[v] = splat(0)
    for v in range(vectors(n)):
        take_turn(sums, load(weights, v, n) * (load(x, v, n) - splat(origin)))
    stats.mean = origin + total(sums[0] + sums[1])
    for v in range(vectors(n)):
        deviation = load(x, v, n) - splat(stats.mean)
        weighted = load(weights, v, n) * deviation
        take_turn(squares, weighted * deviation)
        take_turn(first, weighted * load(probes, v, n))
        take_turn(second, weighted * load(probes + n, v, n))
    stats.variance = total(squares[0] + squares[1])
    stats.fingerprints[0] = total(first[0] + first[1])
    stats.fingerprints[1] = total(second[0] + second[1])
    return stats


cdef inline vec inside(int v, int n) noexcept nogil:
    """1, and 0 past the end."""
    return splat(1) if v < n // LANES else load(ONES, 0, n % LANES)


cdef inline vec deviations(const double* x, double middle, int v, int n) noexcept nogil:
    return load(x, v, n) - splat(middle) * inside(v, n)


cdef Rounding quantise(
    const double* x, double middle, int n, bint fine, void* codes
) noexcept nogil:
    """Rounds x to middle + step * codes.

    |(x - middle) @ r - step * code_dots(codes, r)| <= error * ||r||, single precision included.
    """
    cdef vec peaks = splat(0), other_peaks = splat(0), scaled, rounded
    cdef vec[2] misses
    cdef double peak, inverse, largest = 32767 if fine else 127
    cdef int v
    for v in range(vectors(n)):
        peaks, other_peaks = other_peaks, larger(peaks, magnitude(deviations(x, middle, v, n)))
    peak, misses[0], misses[1] = greatest(larger(peaks, other_peaks)), splat(0), splat(0)
    inverse = largest / peak if 1e-300 < peak < INFINITY else 0
    for v in range(vectors(n)):
        scaled = deviations(x, middle, v, n) * splat(inverse)
        rounded = (scaled + splat(ROUNDER)) - splat(ROUNDER)
        take_turn(misses, (scaled - rounded) * (scaled - rounded))
        if fine:
            store16(<short*> codes + v * LANES, rounded)
        else:
            store8(<signed char*> codes + v * LANES, rounded)
    cdef double step = peak * (1.0 / 32767 if fine else 1.0 / 127)
    cdef double summing = 6e-8 * (SINGLE_RUN / (2 * LANES) + 16)  # a float's rounding, each add
    return Rounding(step, step * sqrt(total(misses[0] + misses[1])) + peak * sqrt(n) * summing)


cdef void code_dots(Codes codes, Indices columns, const float* other, double* out) noexcept nogil:
    """out[k] = codes[columns[k]] @ other"""
    if codes.fine:
        dots_with(<const short*> codes.base, codes.length, columns, other, out)
    else:
        dots_with(<const signed char*> codes.base, codes.length, columns, other, out)


cdef inline void dots_with(
    const Code* base, int length, Indices columns, const float* other, double* out
) noexcept nogil:
    cdef (const Code*)[4] column, following
    cdef singles[4] sums
    cdef double[4] products
    cdef singles x
    cdef int first, run, v, i, k, last = columns.count - 1
    for first in range(0, columns.count, 4):
        for k in range(4):
            column[k] = base + <Py_ssize_t> columns.at[min(first + k, last)] * length
            following[k] = base + <Py_ssize_t> columns.at[min(first + k + 8, last)] * length
            products[k] = 0
        for run in range((length + SINGLE_RUN - 1) // SINGLE_RUN):
            for k in range(4):
                sums[k] = splat_singles(0)
            for v in range(min(length - run * SINGLE_RUN, SINGLE_RUN) // (2 * LANES)):
                i = run * SINGLE_RUN + v * 2 * LANES
                x = load_singles(other + i)
                prefetch(following[v % 4] + i)
                for k in range(4):
                    if Code is short:
                        sums[k] += widen16(column[k] + i) * x
                    else:
                        sums[k] += widen8(column[k] + i) * x
            for k in range(4):
                products[k] += total_singles(sums[k])
        for k in range(min(4, columns.count - first)):
            out[first + k] = products[k]


cdef int drift(Drift move, float* bounds, int n, double limit, int* above) noexcept nogil:
    """Moves every bound, lists those above `limit`, and returns how many they are."""
    cdef singles bound, by_peak, level = splat_singles(limit * (1 - 2e-7))
    cdef unsigned int flags
    cdef int v, i, half, count = 0
    for v in range((n + 2 * LANES - 1) // (2 * LANES)):
        i = v * 2 * LANES
        bound = splat_singles(move.by_norm) * load_singles(move.reach + i)
        if move.peak_reach:
            by_peak = splat_singles(move.by_peak) * load_singles(move.peak_reach + i)
            bound = smaller_singles(bound, by_peak)
        bound += splat_singles(move.carry) * load_singles(bounds + i)
        store_singles(bounds + i, bound)
        flags = exceeds_singles(bound, level)
        for half in range(2 if LANES == 8 or flags else 0):
            list_lanes(above + count, flags & ((1 << LANES) - 1), i + half * LANES)
            count += count_bits(flags & ((1 << LANES) - 1))
            flags >>= LANES
    return count
