/* The widest vector of doubles the compiler flags allow, and the few operations on it that have
   no operator. `v` counts vectors and `n` elements: lanes past `n` are never read or written. */
#pragma once
#include <stdint.h>

#if defined(__AVX2__)
#include <immintrin.h>
#endif
#if defined(__AVX512F__)
#define LANES 8
#elif defined(__AVX2__)
#define LANES 4
#else
#define LANES 2
#endif

#define VECTOR(type, name, count) \
    typedef type name __attribute__((vector_size(sizeof(type) * count), aligned(1), may_alias))
#define INLINE static inline __attribute__((always_inline))
#define CONVERT __builtin_convertvector
#if defined(__clang__)
#define SHUFFLE __builtin_shufflevector
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (vec_bits){__VA_ARGS__})
#endif
#define EACH(count) for (int k = 0; k < (count); k++)
#define prefetch(address) __builtin_prefetch(address)
#define count_bits(flags) __builtin_popcount(flags)

VECTOR(double, vec, LANES);
VECTOR(int64_t, vec_bits, LANES);
VECTOR(float, vec_float32, LANES);
VECTOR(int32_t, vec_int32, LANES);
VECTOR(int16_t, vec_int16, LANES);
VECTOR(int8_t, vec_int8, LANES);
typedef int32_t vec_word __attribute__((aligned(1), may_alias));
VECTOR(float, singles, 2 * LANES);
VECTOR(int32_t, singles_bits, 2 * LANES);

#if LANES == 8
#define FIRST(count) ((__mmask8)((1u << (count)) - 1))
#define load_first(p, count) _mm512_maskz_loadu_pd(FIRST(count), p)
#define store_first(p, count, x) _mm512_mask_storeu_pd(p, FIRST(count), x)
#define larger(a, b) _mm512_max_pd(a, b)
#define smaller(a, b) _mm512_min_pd(a, b)
#define greatest(x) _mm512_reduce_max_pd(x)
#define list_lanes(out, flags, first) _mm256_storeu_si256((void *)(out), \
    _mm256_maskz_compress_epi32(flags, (__m256i)((vec_int32){0, 1, 2, 3, 4, 5, 6, 7} + (first))))
#define zip_low(a, b) SHUFFLE(a, b, 0, 8, 1, 9, 2, 10, 3, 11)
#define zip_high(a, b) SHUFFLE(a, b, 4, 12, 5, 13, 6, 14, 7, 15)
#define total(x) _mm512_reduce_add_pd(x)
#define exceeds(a, b) _mm512_cmp_pd_mask(a, b, _CMP_NLE_UQ)
#define widen8(p) _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128((void *)(p))))
#define widen16(p) _mm512_cvtepi32_ps(_mm512_cvtepi16_epi32(_mm256_loadu_si256((void *)(p))))
#define total_singles(x) _mm512_reduce_add_ps(x)
#define greatest_single(x) _mm512_reduce_max_ps(x)
#define larger_singles(a, b) _mm512_max_ps(a, b)
#define smaller_singles(a, b) _mm512_min_ps(a, b)
#define exceeds_singles(a, b) _mm512_cmp_ps_mask(a, b, _CMP_NLE_UQ)
#define load_int8(p) _mm512_cvtepi64_pd(_mm512_cvtepi8_epi64(_mm_loadl_epi64((void *)(p))))
#define load_uint8(p) _mm512_cvtepi64_pd(_mm512_cvtepu8_epi64(_mm_loadl_epi64((void *)(p))))
#define store8(p, x) _mm_storel_epi64((void *)(p), _mm256_cvtepi32_epi8(_mm512_cvttpd_epi32(x)))
#elif LANES == 4
#define FIRST(count) ((__m256i)((vec_bits){0, 1, 2, 3} < (count)))
#define load_first(p, count) _mm256_maskload_pd(p, FIRST(count))
#define store_first(p, count, x) _mm256_maskstore_pd(p, FIRST(count), x)
#define larger(a, b) _mm256_max_pd(a, b)
#define smaller(a, b) _mm256_min_pd(a, b)
#define zip_low(a, b) SHUFFLE(a, b, 0, 4, 1, 5)
#define zip_high(a, b) SHUFFLE(a, b, 2, 6, 3, 7)
#define exceeds(a, b) _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_NLE_UQ))
#define larger_singles(a, b) _mm256_max_ps(a, b)
#define smaller_singles(a, b) _mm256_min_ps(a, b)
#define exceeds_singles(a, b) _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_NLE_UQ))
#define widen8(p) _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64((void *)(p))))
#define load_int8(p) _mm256_cvtepi32_pd(_mm_cvtepi8_epi32(_mm_set1_epi32(*(const vec_word *)(p))))
#define load_uint8(p) _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(_mm_set1_epi32(*(const vec_word *)(p))))
#define widen16(p) _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(_mm_loadu_si128((void *)(p))))
#else
#define load_first(p, count) ((vec){*(p), 0})
#define store_first(p, count, x) (*(p) = (x)[0])
#define exceeds(a, b) (((a)[0] <= (b)[0] ? 0 : 1) + ((a)[1] <= (b)[1] ? 0 : 2))
#define widen8(p) ((singles){(p)[0], (p)[1], (p)[2], (p)[3]})
#define widen16(p) widen8(p)
#define load_int8(p) ((vec){(p)[0], (p)[1]})
#define load_uint8(p) load_int8(p)
#define zip_low(a, b) SHUFFLE(a, b, 0, 2)
#define zip_high(a, b) SHUFFLE(a, b, 1, 3)
#define larger(a, b) if_greater(a, b, a, b)
#define smaller(a, b) if_greater(b, a, a, b)
#define larger_singles(a, b) if_greater_singles(a, b, a, b)
#define smaller_singles(a, b) if_greater_singles(b, a, a, b)
INLINE unsigned exceeds_singles(singles a, singles b) {
    singles_bits flags = ~(a <= b) & (singles_bits){1, 2, 4, 8};
    return flags[0] | flags[1] | flags[2] | flags[3];
}
#endif
#if LANES < 8
INLINE double greatest(vec x) { double s = x[0]; EACH(LANES) s = x[k] > s ? x[k] : s; return s; }
INLINE void list_lanes(int *out, int flags, int first) {
    EACH(LANES) { *out = first + k; out += flags >> k & 1; }
}
INLINE double total(vec x) { double s = 0; EACH(LANES / 2) s += x[k] + x[k + LANES / 2]; return s; }
INLINE float total_singles(singles x) { float s = 0; EACH(LANES) s += x[k] + x[k + LANES]; return s; }
INLINE float greatest_single(singles x) {
    float s = x[0]; EACH(2 * LANES) s = x[k] > s ? x[k] : s; return s;
}
#define store8(p, x) (*(vec_int8 *)(p) = CONVERT(CONVERT(x, vec_int32), vec_int8))
#endif

#define store16(p, x) (*(vec_int16 *)(p) = CONVERT(CONVERT(x, vec_int32), vec_int16))
#define load_float32(p) CONVERT(*(const vec_float32 *)(p), vec)
#define store_float32(p, x) (*(vec_float32 *)(p) = CONVERT(x, vec_float32))
#define load_singles(p) (*(const singles *)(p))
#define store_singles(p, x) (*(singles *)(p) = (x))
#define splat_singles(x) ((float)(x) - (singles){0})
#define splat(x) ((double)(x) - (vec){0})
#define bits(x) ((vec_bits)(x))
#define from_bits(x) ((vec)(x))
#define magnitude(x) from_bits(bits(x) & INT64_MAX)

/* For a loaded vector with several uses, each of which the compiler would otherwise load again. */
#if LANES > 2
INLINE vec in_register(vec x) { __asm__("" : "+v"(x)); return x; }
#else
#define in_register(x) (x)
#endif

/* These take a count of at least one, which may exceed a vector. */
#if LANES == 8
#define SOME(count) ((count) < 16 ? (1u << (count)) - 1 : 0xffff)
#define load_some_singles(p, count) _mm512_maskz_loadu_ps(SOME(count), p)
#define store_some_singles(p, count, x) _mm512_mask_storeu_ps(p, SOME(count), x)
#elif LANES == 4
#define SOME(count) ((__m256i)((singles_bits){0, 1, 2, 3, 4, 5, 6, 7} < (int)(count)))
#define load_some_singles(p, count) _mm256_maskload_ps(p, SOME(count))
#define store_some_singles(p, count, x) _mm256_maskstore_ps(p, SOME(count), x)
#else
INLINE singles load_some_singles(const float *p, int count) {
    if (count > 3) return load_singles(p);
    return (singles){p[0], count > 1 ? p[1] : 0, count > 2 ? p[2] : 0, 0};
}
INLINE void store_some_singles(float *p, int count, singles x) { EACH(4) if (k < count) p[k] = x[k]; }
#endif
#define power_of_two(rounded) ((singles)(((singles_bits)(rounded) - 0x4b400000 + 127) << 23))

INLINE int vectors(int n) { return (n + LANES - 1) / LANES; }
INLINE vec load(const double *p, int v, int n) {
    p += (intptr_t)v * LANES;
    if (__builtin_expect(v < n / LANES, 1)) return *(const vec *)p;
    return load_first(p, n % LANES);
}
INLINE vec load_some(const double *p, intptr_t count) {  /* at least one, and at most a vector */
    if (LANES == 2 && count > 1) return *(const vec *)p;
    return load_first(p, count < LANES ? count : LANES);
}
INLINE void store(double *p, int v, int n, vec x) {
    p += (intptr_t)v * LANES;
    if (__builtin_expect(v < n / LANES, 1)) *(vec *)p = x; else store_first(p, n % LANES, x);
}
INLINE vec if_greater(vec a, vec b, vec yes, vec no) {
    vec_bits chosen = a > b;
    return from_bits((chosen & bits(yes)) | (~chosen & bits(no)));
}
INLINE singles if_greater_singles(singles a, singles b, singles yes, singles no) {
    singles_bits chosen = a > b;
    return (singles)((chosen & (singles_bits)yes) | (~chosen & (singles_bits)no));
}
