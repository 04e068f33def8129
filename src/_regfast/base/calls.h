/* Genotype calls take two bits each, lowest first, and stand for one of four values in a table.

   `pick` looks up the v-th vector of doubles. It reads four bytes, however few it needs.
   `pick_singles` and `pick_shorts` look up the s-th call, of the first four, in each lane of words. */
#include "simd.h"

VECTOR(int16_t, shorts, 4 * LANES);
typedef singles_bits ints;

#define WORD(calls) (*(const vec_word *)(calls))
#define load_shorts(p) (*(const shorts *)(p))
#define load_ints(p) (*(const ints *)(p))
#define no_ints() ((ints){0})
#define half_of(pairs, high) ((high) ? (singles)((pairs) & -65536) : (singles)((pairs) << 16))
#define as_singles(x) CONVERT(x, singles)

#if LANES == 8
/* An index has room for two calls, so a table for each of them spares every other shift. */
typedef vec call_table;
typedef struct { __m512 by[2]; } singles_table;
typedef struct { __m512i by[2]; } shorts_table;
#define table_of(values) _mm512_broadcast_f64x4(_mm256_loadu_pd(values))
INLINE singles_table table_of_singles(const double *values, float factor) {
    __m512 low = _mm512_broadcast_f32x4(_mm256_cvtpd_ps(_mm256_loadu_pd(values))) * factor;
    ints second = {0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3};
    return (singles_table){{low, _mm512_permutevar_ps(low, (__m512i)second)}};
}
INLINE shorts_table table_of_shorts(const short *values) {
    __m512i low = _mm512_broadcastq_epi64(_mm_loadl_epi64((const void *)values));
    vec_bits second = (vec_bits){0, 1, 2, 3, 0, 1, 2, 3} * 0x0001000100010001;
    return (shorts_table){{low, _mm512_permutexvar_epi16((__m512i)second, low)}};
}
#define pick(table, calls, v) _mm512_permutexvar_pd(_mm512_srlv_epi64( \
    _mm512_set1_epi32(WORD((calls) + 2 * (v))), _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14)), table)
#define pick_singles(table, words, s) \
    _mm512_permutexvar_ps((__m512i)((words) >> (s) / 2 * 4), (table).by[(s) % 2])
#define pick_shorts(table, words, s) \
    (shorts)_mm512_permutexvar_epi16((__m512i)((words) >> (s) / 2 * 4), (table).by[(s) % 2])
#define pair_products(a, b) (ints)_mm512_madd_epi16((__m512i)(a), (__m512i)(b))
#define total_ints(x) _mm512_reduce_add_epi32((__m512i)(x))
#elif LANES == 4
/* The low halves of the four doubles, then their high halves. */
typedef __m256 call_table, singles_table;
typedef __m256i shorts_table;
#define table_of(values) _mm256_permutevar8x32_ps( \
    (__m256)_mm256_loadu_pd(values), _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7))
#define table_of_singles(values, factor) (_mm256_set_m128( \
    _mm256_cvtpd_ps(_mm256_loadu_pd(values)), _mm256_cvtpd_ps(_mm256_loadu_pd(values))) * (float)(factor))
#define table_of_shorts(values) _mm256_broadcastq_epi64(_mm_loadl_epi64((const void *)(values)))
#define pick(table, calls, v) (vec)_mm256_permutevar8x32_ps(table, (__m256i)( \
    ((singles_bits)_mm256_set1_epi32(WORD((calls) + (v))) >> (singles_bits){0, 0, 2, 2, 4, 4, 6, 6} \
     & 3) | (singles_bits){0, 4, 0, 4, 0, 4, 0, 4}))
#define pick_singles(table, words, s) _mm256_permutevar_ps(table, (__m256i)((words) >> 2 * (s)))
#define pick_shorts(table, words, s) \
    (shorts)_mm256_shuffle_epi8(table, (__m256i)(((words) >> 2 * (s) & 3) * 0x0202 | 0x0100))
#define pair_products(a, b) (ints)_mm256_madd_epi16((__m256i)(a), (__m256i)(b))
INLINE int total_ints(ints x) {
    __m128i half = _mm256_castsi256_si128((__m256i)x);
    half = _mm_add_epi32(half, _mm256_extracti128_si256((__m256i)x, 1));
    half = _mm_add_epi32(half, _mm_shuffle_epi32(half, 0x4e));
    return _mm_cvtsi128_si32(_mm_add_epi32(half, _mm_shuffle_epi32(half, 0xb1)));
}
#else
#define total_ints(x) ((x)[0] + (x)[1] + (x)[2] + (x)[3])
typedef struct { vec pairs[16]; } call_table;
typedef struct { ints by[4]; } singles_table;
typedef struct { shorts by[4]; } shorts_table;
INLINE call_table table_of(const double *values) {
    call_table table;
    EACH(16) table.pairs[k] = (vec){values[k & 3], values[k >> 2]};
    return table;
}
INLINE singles_table table_of_singles(const double *values, float factor) {
    singles_table table;
    EACH(4) table.by[k] = (ints)splat_singles(values[k] * factor);
    return table;
}
INLINE shorts_table table_of_shorts(const short *values) {
    shorts_table table;
    EACH(4) table.by[k] = (shorts){0} + values[k];
    return table;
}
#define BY_BIT(words, bit, clear, set) ((clear) ^ (((clear) ^ (set)) & (((words) >> (bit) & 1) != 0)))
#define pick(table, calls, v) (table).pairs[(calls)[(v) >> 1] >> 4 * ((v) & 1) & 15]
#define pick_shorts(table, words, s) BY_BIT(words, 2 * (s) + 1, \
    BY_BIT(words, 2 * (s), (table).by[0], (table).by[1]), \
    BY_BIT(words, 2 * (s), (table).by[2], (table).by[3]))
#define pick_singles(table, words, s) (singles)pick_shorts(table, words, s)
INLINE ints pair_products(shorts a, shorts b) {
    ints sums;
    EACH(4) sums[k] = a[2 * k] * b[2 * k] + a[2 * k + 1] * b[2 * k + 1];
    return sums;
}
#endif
