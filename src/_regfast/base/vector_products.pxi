# Products with many vectors at once, in either precision.

ctypedef fused Wide:
    vec
    singles

ctypedef fused Float:
    double
    float

ctypedef struct Place:  # of a tile in a product
    Py_ssize_t ld
    int rows, columns
    bint adds

cdef enum:
    HEIGHT = 4 + 4 * (LANES == 8)  # rows of a tile, whose three vectors each stay in registers


cdef inline Wide some_of(const Float* x, int count, Wide zero) noexcept nogil:
    """The first `count` cells, or a whole vector. `zero` only gives the type."""
    if Wide is vec:
        return load_some(<const double*> x, count)
    else:
        return load_some_singles(<const float*> x, count)


cdef inline void put_some(Float* out, int count, Wide x) noexcept nogil:
    if Wide is vec:
        store(<double*> out, 0, min(count, LANES), x)
    else:
        store_some_singles(<float*> out, count, x)


cdef inline Wide repeated(Float x, Wide zero) noexcept nogil:
    if Wide is vec:
        return splat(x)
    else:
        return splat_singles(x)


cdef void product(const Product* job, void* packed) noexcept nogil:
    """Only b is packed, so a product with few columns runs at full speed on `a` as it lies."""
    if job.a.cell == FLOAT32:
        product_blocks(job, <float*> packed, splat_singles(0))
    else:
        product_blocks(job, <double*> packed, splat(0))


cdef inline void product_blocks(const Product* job, Float* packed, Wide zero) noexcept nogil:
    cdef int lanes = sizeof(Wide) // sizeof(Float), widest = PACKED_BYTES // DEPTH // sizeof(Float)
    cdef int turn, block, tile, first, depth, left, right, top, rows, j, k, i
    cdef Py_ssize_t down, along
    cdef Float[HEIGHT * DEPTH] near
    cdef const Float* a
    cdef const Float* b
    cdef Float* out
    cdef Place place
    for block in range((job.n - 1) // widest + 1):
        left, right = block * widest, min(job.n, (block + 1) * widest)
        for turn in range((job.depth - 1) // DEPTH + 1):
            first, depth = turn * DEPTH, min(DEPTH, job.depth - turn * DEPTH)
            b = <const Float*> job.b.data + first * job.b.row_stride
            for tile in range((right - left - 1) // (3 * lanes) + 1):
                j = left + tile * 3 * lanes
                pack(b + j * job.b.column_stride, job.b, depth, min(3 * lanes, right - j),
                     packed + (j - left) * depth, zero)
            for tile in range(((min(job.m, right) if job.upper else job.m) - 1) // HEIGHT + 1):
                top, rows = tile * HEIGHT, min(HEIGHT, job.m - tile * HEIGHT)
                down, along = job.a.row_stride, job.a.column_stride
                a = <const Float*> job.a.data + top * down + first * along
                if rows < HEIGHT or (along != 1 and right - left > 6 * lanes):
                    for k in range(depth):
                        prefetch(a + k * along + 2 * HEIGHT * down)
                        for i in range(HEIGHT):
                            near[k * HEIGHT + i] = a[k * along + min(i, rows - 1) * down]
                    a, down, along = near, 1, HEIGHT
                j = left + job.upper * max(top - left, 0) // (3 * lanes) * 3 * lanes
                while j < right:
                    out, b = <Float*> job.out + top * job.ld + j, packed + (j - left) * depth
                    place = Place(job.ld, rows, right - j, job.adds or turn > 0)
                    if right - j > 2 * lanes:
                        product_tile(a, down, along, b, depth, 3, out, place, zero)
                    elif right - j > lanes:
                        product_tile(a, down, along, b, depth, 2, out, place, zero)
                    else:
                        product_tile(a, down, along, b, depth, 1, out, place, zero)
                    j += 3 * lanes


cdef inline void pack(
    const Float* b, Strided source, int depth, int count, Float* out, Wide zero
) noexcept nogil:
    """Rows of `count` cells, each filled up to whole vectors."""
    cdef int k, j, v, lanes = sizeof(Wide) // sizeof(Float), width = (count - 1) // lanes + 1
    for k in range(depth):
        if source.column_stride == 1:
            prefetch(b + 8 * source.row_stride)
            for v in range(width):
                (<Wide*> out)[v] = some_of(b + v * lanes, count - v * lanes, zero)
        else:
            (<Wide*> out)[width - 1] = zero
            prefetch(b + 64 * source.row_stride + k % count * source.column_stride)
            for j in range(count):
                out[j] = b[j * source.column_stride]
        b, out = b + source.row_stride, out + width * lanes


cdef inline void product_tile(
    const Float* a, Py_ssize_t down, Py_ssize_t along, const Float* b, int depth, int width,
    Float* out, Place place, Wide zero,
) noexcept nogil:
    """For a `width` in vectors that is known when compiling. It fetches the next tiles of `a`."""
    cdef Wide[3 * HEIGHT] sums
    cdef Wide x
    cdef int k, i, v, lanes = sizeof(Wide) // sizeof(Float)
    cdef Py_ssize_t ld = place.ld, ahead = 4 * HEIGHT if down == 1 else HEIGHT * down
    for i in range(HEIGHT):
        for v in range(width):
            prefetch(out + i * ld + v * lanes)
            sums[i * width + v] = zero
    for k in range(depth):
        prefetch(a + ahead + (k & (HEIGHT - 1)) * down)
        for i in range(HEIGHT):
            x = repeated(a[i * down], zero)
            for v in range(width):
                sums[i * width + v] += x * (<const Wide*> b)[v]
        a, b = a + along, b + width * lanes
    for i in range(HEIGHT):
        for v in range(width):
            if i < place.rows:
                x = sums[i * width + v]
                if place.adds:
                    x += some_of(out + i * ld + v * lanes, place.columns - v * lanes, zero)
                put_some(out + i * ld + v * lanes, place.columns - v * lanes, x)


cdef void sparse_product(const SparseProduct* job, int start, int stop) noexcept nogil:
    if job.cell == FLOAT32:
        sparse_columns(job, start, stop, <float*> job.out, splat_singles(0))
    else:
        sparse_columns(job, start, stop, <double*> job.out, splat(0))


cdef inline void sparse_columns(
    const SparseProduct* job, int start, int stop, Float* out, Wide zero
) noexcept nogil:
    cdef int j, first, lanes = sizeof(Wide) // sizeof(Float)
    for j in range(start, stop):
        first = 0
        while job.width - first > 3 * lanes:
            first += sparse_column(job, j, first, 4, out, zero)
        if job.width - first > 2 * lanes:
            sparse_column(job, j, first, 3, out, zero)
        elif job.width - first > lanes:
            sparse_column(job, j, first, 2, out, zero)
        elif job.width > first:
            sparse_column(job, j, first, 1, out, zero)


cdef inline int sparse_column(
    const SparseProduct* job, int j, int first, int width, Float* out, Wide zero
) noexcept nogil:
    """For `width` vectors of cells from the `first` on. Returns how many cells those hold."""
    cdef Wide[4] sums
    cdef Wide x = repeated(<Float> -job.columns.shifts[j], zero)
    cdef const Float* row = <const Float*> job.sums + first
    cdef int v, lanes = sizeof(Wide) // sizeof(Float)
    cdef int last = job.width - first - (width - 1) * lanes
    cdef Py_ssize_t entry, ld = job.width
    for v in range(width):
        sums[v] = x * some_of(row + v * lanes, lanes if v < width - 1 else last, zero)
    for entry in range(job.columns.starts[j], job.columns.starts[j + 1]):
        row = <const Float*> job.vectors + first + job.columns.rows[entry] * ld
        x = repeated(<Float> job.columns.values[entry], zero)
        for v in range(width):
            sums[v] += x * some_of(row + v * lanes, lanes if v < width - 1 else last, zero)
    x = repeated(<Float> job.factors[j], zero)
    for v in range(width):
        put_some(out + j * ld + first + v * lanes, lanes if v < width - 1 else last, x * sums[v])
    return width * lanes


cdef void blend_squares(const Blend* job) noexcept nogil:
    cdef double[MOST_NODES * 4 * LANES] nodes
    cdef vec[4] sums, base
    cdef double* out
    cdef Py_ssize_t place, ld = job.width
    cdef int turn, first, count, i, k, a, v
    memset(nodes, 0, job.n_nodes * 4 * sizeof(vec))
    for turn in range((job.width - 1) // (4 * LANES) + 1):
        first, count = turn * 4 * LANES, min(4 * LANES, job.width - turn * 4 * LANES)
        for i in range(job.n_rows):
            for v in range(4):
                base[v] = load(job.base + i * ld + first, min(v, vectors(count) - 1), count)
            for k in range(job.n_nodes):
                place = (<Py_ssize_t> i * job.n_nodes + k) * job.width + first
                if job.cell == FLOAT32:
                    for v in range(count):
                        nodes[k * 4 * LANES + v] = (<const float*> job.nodes)[place + v]
                else:
                    for v in range(count):
                        nodes[k * 4 * LANES + v] = (<const double*> job.nodes)[place + v]
            for a in range(job.n_blends):
                for v in range(4):
                    sums[v] = base[v]
                for k in range(job.n_nodes):
                    for v in range(4):
                        sums[v] += splat(job.mix[a * job.n_nodes + k]) * (<vec*> nodes)[4 * k + v]
                out = job.out + a * ld + first
                for v in range(4):
                    if v < vectors(count):
                        sums[v] *= sums[v] * splat(job.weights[i * job.n_blends + a])
                        store(out, v, count, load(out, v, count) + sums[v])
