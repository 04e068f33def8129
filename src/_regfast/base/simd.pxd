# Cython takes the vector types for scalars, so it passes their arithmetic on to the C compiler.

cdef extern from "simd.h" nogil:
    enum: LANES
    ctypedef double vec
    ctypedef long long vec_bits
    ctypedef float singles  # 2 * LANES floats

    int vectors(int n)
    vec splat(double x)
    vec load(const double* p, int v, int n)
    void store(double* p, int v, int n, vec x)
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
    vec load_narrow(const float* p)
    void store_narrow(float* p, vec x)
    void store8(signed char* p, vec x)
    void store16(short* p, vec x)
    singles no_singles()
    singles load_singles(const float* p)
    void store_singles(float* p, singles x)
    singles widen8(const signed char* p)
    singles widen16(const short* p)
    float total_singles(singles x)

    void prefetch(const void* address)
    int count_bits(unsigned int flags)
    void list_lanes(int* out, unsigned int flags, int first)  # may write a whole vector
