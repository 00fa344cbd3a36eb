/* Between dense records of a few fields, such as points or pixels, and one register for each field. */
#include "cpu/loops/words.h"

typedef uint32_t __attribute__((may_alias)) element_32;
typedef uint64_t __attribute__((may_alias)) element_64;

/* LANES_n(F, ...) lists F of each lane of a vector of n-bit elements. */
#define TWO(F, i, ...) F(i, __VA_ARGS__), F((i) + 1, __VA_ARGS__)
#define FOUR(F, i, ...) TWO(F, i, __VA_ARGS__), TWO(F, (i) + 2, __VA_ARGS__)
#define EIGHT(F, i, ...) FOUR(F, i, __VA_ARGS__), FOUR(F, (i) + 4, __VA_ARGS__)
#if VECTOR_BYTES == 64
#define LANES_32(F, ...) EIGHT(F, 0, __VA_ARGS__), EIGHT(F, 8, __VA_ARGS__)
#define LANES_64(F, ...) EIGHT(F, 0, __VA_ARGS__)
#elif VECTOR_BYTES == 32
#define LANES_32(F, ...) EIGHT(F, 0, __VA_ARGS__)
#define LANES_64(F, ...) FOUR(F, 0, __VA_ARGS__)
#else
#define LANES_32(F, ...) FOUR(F, 0, __VA_ARGS__)
#define LANES_64(F, ...) TWO(F, 0, __VA_ARGS__)
#endif

/*
 * Three is no factor of the lanes, so in three vectors of records a field is in each lane just once. Two blends collect
 * it, and one shuffle puts it in order, where compilers take three times as many shuffles.
 */
#define FIELD_AT(lane, vector) (((vector)*LANES + (lane)) % 3)
#define IF_FIELD(lane, vector, field) ((lane) + (FIELD_AT(lane, vector) == (field) ? LANES : 0))
#define LANE_OF(record, field) ((3 * (record) + (field)) % LANES)
#define RECORD_IN(lane, field) \
    (((FIELD_AT(lane, 0) == (field) ? 0 : FIELD_AT(lane, 1) == (field) ? LANES : 2 * LANES) + (lane)) / 3)

#define BLEND(bits, x, y, vector, field) SHUFFLE(Vector, x, y, LANES_##bits(IF_FIELD, vector, field))
#define PERMUTE(bits, x, F, field) SHUFFLE(Vector, x, x, LANES_##bits(F, field))
#define SPLIT_FIELD(bits, field)                                                \
    mixed = BLEND(bits, BLEND(bits, first, second, 1, field), third, 2, field); \
    *(Vector *)(columns[field] + i) = PERMUTE(bits, mixed, LANE_OF, field);
#define WEAVE_VECTOR(bits, vector) three[vector] = BLEND(bits, BLEND(bits, first, second, vector, 1), third, vector, 2);

#define SPLIT_THREE(bits)                                                \
    Vector first = three[0], second = three[1], third = three[2], mixed; \
    SPLIT_FIELD(bits, 0) SPLIT_FIELD(bits, 1) SPLIT_FIELD(bits, 2)
#define WEAVE_THREE(bits)                                                             \
    Vector first = *(Vector *)(columns[0] + i), second = *(Vector *)(columns[1] + i), \
           third = *(Vector *)(columns[2] + i);                                       \
    first = PERMUTE(bits, first, RECORD_IN, 0);                                       \
    second = PERMUTE(bits, second, RECORD_IN, 1);                                     \
    third = PERMUTE(bits, third, RECORD_IN, 2);                                       \
    WEAVE_VECTOR(bits, 0) WEAVE_VECTOR(bits, 1) WEAVE_VECTOR(bits, 2)

#define SPLIT_ONE(record, column) ((column) = (record))
#define WEAVE_ONE(record, column) ((record) = (column))

#define MOVER(way, bits, width)                                                                                   \
    static void way##_##bits##_##width(void *memory, void *const *fields, size_t count)                           \
    {                                                                                                             \
        typedef uint##bits##_t Vector __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));          \
        enum { LANES = 8 * VECTOR_BYTES / (bits) };                                                               \
        element_##bits *records = memory;                                                                         \
        element_##bits *const columns[] = {fields[0], fields[1], fields[(width) > 2 ? 2 : 0], fields[(width)-1]}; \
        size_t done = (width) == 3 ? count / LANES * LANES : 0;                                                   \
        for (size_t i = 0; i < done; i += LANES) {                                                                \
            Vector *three = (Vector *)(records + 3 * i);                                                          \
            way##_THREE(bits)                                                                                     \
        }                                                                                                         \
        TD_SIMD                                                                                                   \
        for (size_t i = done; i < count; i++) {                                                                   \
            UNROLL                                                                                                \
            for (size_t field = 0; field < (width); field++)                                                      \
                way##_ONE(records[i * (width) + field], columns[field][i]);                                       \
        }                                                                                                         \
    }

#define EACH_WIDTH(X, bits) X(bits, 2) X(bits, 3) X(bits, 4)
#define DEFINE(bits, width) MOVER(SPLIT, bits, width) MOVER(WEAVE, bits, width)
#define LIST(bits, width) {SPLIT_##bits##_##width, WEAVE_##bits##_##width},

EACH_WIDTH(DEFINE, 32)
EACH_WIDTH(DEFINE, 64)

const td_record_loops PER_ISA(records)[2] = {{EACH_WIDTH(LIST, 32)}, {EACH_WIDTH(LIST, 64)}};
