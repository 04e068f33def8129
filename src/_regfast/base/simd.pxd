# Cython takes the vector types for scalars, so it passes their arithmetic on to the C compiler.

cdef extern from "simd.h" nogil:
    enum: LANES
    ctypedef double vec
    ctypedef long long vec_bits
    ctypedef float singles  # 2 * LANES floats

    int vectors(int n)
    vec splat(double x)
    vec load(const double* p, int v, int n)
    vec load_some(const double* p, Py_ssize_t count)
    void store(double* p, int v, int n, vec x)
    vec in_register(vec x)
    double total(vec x)
    double greatest(vec x)
    vec zip_low(vec a, vec b)  # a[0], b[0], a[1], b[1], ...
    vec zip_high(vec a, vec b)  # the same from their second halves
    vec magnitude(vec x)
    vec larger(vec a, vec b)
    vec smaller(vec a, vec b)
    unsigned int exceeds(vec a, vec b)  # one bit per lane; set for NaN too
    vec_bits bits(vec x)
    vec from_bits(vec_bits x)

    # These take whole vectors, so their arrays are padded.
    vec load_float32(const float* p)
    vec load_int8(const signed char* p)
    vec load_uint8(const unsigned char* p)
    void store_float32(float* p, vec x)
    void store8(signed char* p, vec x)
    void store16(short* p, vec x)
    singles load_singles(const float* p)
    void store_singles(float* p, singles x)
    singles widen8(const signed char* p)
    singles widen16(const short* p)

    singles load_some_singles(const float* p, int count)
    void store_some_singles(float* p, int count, singles x)
    singles power_of_two(singles rounded)  # of a whole number to which 1.5 * 2^23 was added
    singles splat_singles(float x)
    float total_singles(singles x)
    float greatest_single(singles x)
    singles larger_singles(singles a, singles b)
    singles smaller_singles(singles a, singles b)
    singles if_greater_singles(singles a, singles b, singles yes, singles no)
    unsigned int exceeds_singles(singles a, singles b)

    void prefetch(const void* address)
    int count_bits(unsigned int flags)
    void list_lanes(int* out, unsigned int flags, int first)  # may write a whole vector
