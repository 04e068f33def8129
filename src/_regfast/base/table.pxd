# The leaf loops. `vector.pyx` fills this table once for each instruction set.

cdef enum:
    PADDING = 16  # arrays of codes and of floats are padded to a multiple of this
    SINGLE_RUN = 1024  # products summed in single precision before they join a double
    MOST_LANES = 16  # floats in the widest vector
    LOOKAHEAD = 48  # entries of sparse columns whose rows are fetched early
    MEMORY = 8  # iterates in one Anderson extrapolation
    WHOLE_RUN = 1024  # products of bytes that 32 bits can sum,
    LARGEST_WHOLE = 8191  # if the other factor is at most this
    LARGEST_CALL = 16383  # with that factor, 32 bits can sum sixteen products
    SMALL_WHOLE = 1023  # they can sum 2,048 products of two numbers up to this
    CHUNK_CALLS = 256  # in the widest vector; calls may be read up to a multiple of this

cdef enum Cell:
    FLOAT64, FLOAT32, INT8, UINT8

ctypedef struct Strided:  # a dense matrix as the caller keeps it; strides count elements
    const void* data
    Cell cell
    Py_ssize_t row_stride, column_stride

ctypedef struct Indices:
    const int* at
    int count

ctypedef struct Lines:  # vectors of `length` doubles; the k-th starts at base + chosen.at[k] * ld
    const double* base
    Py_ssize_t ld
    int length
    Indices chosen

ctypedef struct Vectors:  # `count` vectors of `length` doubles, `ld` apart
    double* base
    Py_ssize_t ld
    int length, count

ctypedef struct Rows:  # a run of them, for a loss with one output
    const double* y
    const double* weights
    const double* eta
    double* residual
    int count

ctypedef struct Compressed:  # sparse columns; the j-th has the entries [starts[j], starts[j + 1])
    const Py_ssize_t* starts
    const int* rows
    const double* values
    const double* shifts  # to be taken from whole columns, if any

ctypedef struct ColumnStats:  # weighted statistics of a column
    double mean, variance
    double fingerprints[2]  # its covariances with two random vectors

ctypedef struct Side:  # of a vector r, its entries of one sign
    double total, squares  # sum(|r|) and sum(r^2 / weights)

ctypedef struct Codes:  # columns rounded to 8 or 16 bits
    const void* base
    bint fine
    int length  # padded; also the distance between columns

ctypedef struct Variant:  # a column of genotype calls, two bits each
    const unsigned char* calls
    double values[4]  # by code

ctypedef struct WholeVariant:
    const unsigned char* calls
    short values[4]  # at most LARGEST_CALL

ctypedef struct Visit:  # image += move * weights * added, if that is given; then read @ image
    const Variant* added
    const Variant* read
    float move
    const unsigned short* weights  # the high halves of floats; those of two vectors alternate
    int n_ones  # the first so many weights are 1
    float* image

ctypedef struct Rounding:  # of one column
    double step, error

ctypedef struct Triangle:  # a lower Cholesky factor, by columns
    double* base
    Py_ssize_t ld
    int size
    double* inverse_diagonal

ctypedef struct Drift:  # bound <- carry * bound + min(by_norm * reach, by_peak * peak_reach)
    double carry, by_norm, by_peak
    const float* reach
    const float* peak_reach  # NULL if that bound is no help

cdef enum:
    DEPTH = 256  # terms of a matrix product that are summed in registers
    PACKED_BYTES = 384 << 10  # of its right factor, which stay in the second-level cache
    MOST_NODES = 64  # of a `Blend`

ctypedef struct Product:  # out = a @ b, in the precision that all three share
    Strided a, b
    void* out
    Py_ssize_t ld
    int m, n, depth  # `out` is m x n
    bint adds  # to `out`
    bint upper  # the entries below the diagonal may be skipped

ctypedef struct SparseProduct:  # out[j] = (column j @ vectors - shifts[j] * sums) * factors[j]
    Compressed columns
    const double* factors
    const void* vectors  # this and `out` have rows of `width` cells
    const void* sums
    void* out
    int width
    Cell cell

ctypedef struct Blend:  # out[a] += sum_i weights[i, a] * (base[i] + mix[a] @ nodes[i])^2
    const void* nodes  # rows x n_nodes x width
    Cell cell
    const double* base
    const double* mix
    const double* weights
    double* out
    int n_rows, n_nodes, n_blends, width

# A *lane* is one of the penalties of a batch. Arrays of floats below hold a vector of
# `n_lanes` values for each row or coordinate.

ctypedef struct LaneScan:  # bounds[j] = reach[j] * (the largest |z_j @ r| of any lane + its error)
    Compressed columns
    const double* mean
    const double* factor
    const float* residuals  # by stored row, then their sums
    Py_ssize_t n_entries
    int n_rows
    double limit  # a bound below this is given as 0
    double norm  # the largest ||r / sqrt(w)||
    const float* reach
    float* bounds  # left alone where they are -inf

ctypedef struct Entry:
    unsigned int place  # of its row in the image
    float value

ctypedef struct Track:  # a coordinate, as the lanes' sweep sees it
    Py_ssize_t start  # of its entries
    int count  # a multiple of 4
    char in_use  # its coefficient is non-zero in some lane
    char restless  # its last move was above `calm` in some lane
    float ridge  # the penalty's curvature at alpha = 1
    float lower, upper
    float stride  # the longest move that the model is trusted for

cdef enum:  # a coordinate's terms
    LOW, HIGH  # minus the objective's gradient at the anchor, for a positive and a negative sign
    ZERO  # the move that takes the coefficient to zero
    INVERSE  # 1 / curvature
    MASS  # the column's product with the rows' curvature
    N_TERMS

ctypedef struct LaneState:  # the quadratic model of every lane
    const Entry* entries
    Track* tracks
    float* terms
    float* moves  # from the anchor
    float* image  # curvature * (X @ moves) on each row, then that curvature if `weighted`
    bint weighted
    float[MOST_LANES] alphas
    float[MOST_LANES] inverse_mass  # of all the rows, or 0 without an intercept
    float[MOST_LANES] moved_mass  # moves @ masses
    float[MOST_LANES] calm
    float[MOST_LANES] largest  # move of the sweeps so far, in units of the gradient

ctypedef struct History:  # the moves before and after each of `count` sweeps, newest last
    (const float*)[MEMORY] before, after
    int count, n_coords

ctypedef struct Kernels:
    double (*sum)(const double*, int) noexcept nogil
    double (*dot)(const double*, const double*, int) noexcept nogil
    double (*weighted_dot)(const double*, const double*, const double*, int) noexcept nogil
    Side (*side)(const double*, double, const double*, int) noexcept nogil
    void (*axpy)(double, const double*, double*, int) noexcept nogil
    void (*multiply)(const double*, const double*, double*, int) noexcept nogil
    double (*float32_dot)(const float*, const float*, int) noexcept nogil
    void (*float32_axpy)(float, const float*, float*, int) noexcept nogil
    void (*combine)(Lines, const double*, double*) noexcept nogil
    void (*combine_many)(Lines, Vectors, Vectors, Py_ssize_t) noexcept nogil
    void (*cross)(Lines, const double*, Py_ssize_t, int, double*, Py_ssize_t) noexcept nogil
    void (*forward)(Triangle, double*, Py_ssize_t, int) noexcept nogil
    void (*backward)(Triangle, double*) noexcept nogil
    void (*rotate)(double*, double*, double, double, int) noexcept nogil
    void (*gather)(Strided, Indices, Indices, const double*, const double*, double*,
                   Py_ssize_t) noexcept nogil
    double (*centre)(double*, const double*, const double*, int) noexcept nogil
    ColumnStats (*column_stats)(const double*, double, const double*, const double*,
                                int) noexcept nogil
    Rounding (*quantise)(const double*, double, int, bint, void*) noexcept nogil
    void (*code_dots)(Codes, Indices, const float*, double*) noexcept nogil
    void (*byte_dots)(Strided, Indices, const short*, int, double*) noexcept nogil
    void (*call_dots)(const Variant*, int, int, Vectors, double*, Py_ssize_t) noexcept nogil
    void (*call_combine)(const Variant*, int, int, int, double*) noexcept nogil
    double (*call_dot)(const Variant*, const double*, const double*, int) noexcept nogil
    double (*call_visit)(const Visit*, int, int) noexcept nogil
    void (*call_estimates)(const WholeVariant*, Indices, const short*, int, double*) noexcept nogil
    bint (*as_whole)(const double*, int, short*) noexcept nogil
    void (*whole_gram)(const short*, int, int, const double*, double, double, double*,
                       Py_ssize_t) noexcept nogil
    int (*drift)(Drift, float*, int, double, int*) noexcept nogil
    void (*exp)(const double*, double*, int) noexcept nogil
    void (*log)(const double*, double*, int) noexcept nogil
    void (*product)(const Product*, void*) noexcept nogil
    void (*sparse_product)(const SparseProduct*, int, int) noexcept nogil
    void (*blend_squares)(const Blend*) noexcept nogil
    double (*softmax_move)(const float*, const float*, int, float*, float*, float*) noexcept nogil

    double (*logistic)(Rows, bint) noexcept nogil
    double (*tweedie)(Rows, double, double) noexcept nogil
    double (*tweedie_gap)(Rows, double, double, double) noexcept nogil
    double (*pearson)(Rows, double) noexcept nogil
    double (*softmax)(Vectors, const double*, double, double*, double*) noexcept nogil
    void (*softmax_bend)(Vectors, const double*, const double*, double) noexcept nogil

    int n_lanes
    void (*spread)(Compressed, Indices, Vectors, double*, Vectors) noexcept nogil
    void (*collect)(Compressed, Indices, Vectors, double*, Vectors) noexcept nogil
    void (*interleave)(Vectors, const double*, const int*, float*, int) noexcept nogil
    void (*lane_bounds)(const LaneScan*, int, int) noexcept nogil
    void (*lane_weigh)(LaneState*, int, int) noexcept nogil
    void (*lane_sweep)(LaneState*, Indices, double) noexcept nogil
    void (*lane_overlaps)(const History*, float*) noexcept nogil
    void (*lane_room)(const LaneState*, const History*, float*) noexcept nogil
    void (*lane_mix)(LaneState*, const History*, const float*) noexcept nogil
