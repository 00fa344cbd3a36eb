/* Each record takes a load or a store of its own, so wider vectors would gain little, and one build serves every CPU.
 */
#include "cpu/fields.h"

#include <string.h>

#include "cpu/loops/isa.h"

enum { SIDE = 4 };

typedef uint32_t __attribute__((may_alias)) element;
typedef uint32_t quad __attribute__((vector_size(16)));
typedef uint64_t halves __attribute__((vector_size(16)));

typedef struct fields {
    element *first;
    size_t count, pitch;
    int width;
} fields;

INLINE quad load(const element *from, const int width)
{
    quad all;
    uint64_t pair;
    if (width == SIDE) {
        memcpy(&all, from, sizeof all);
        return all;
    }
    memcpy(&pair, from, sizeof pair);
    all = (quad)(halves){pair};
    return width == 3 ? SHUFFLE(quad, all, (quad){from[2]}, 0, 1, 4, 5) : all;
}

INLINE void store(element *to, quad all, const int width)
{
#ifdef __x86_64__
    __asm__("" : "+x"(all)); /* or GCC takes the transposition apart into scalars */
#endif
    uint64_t pair = ((halves)all)[0];
    if (width == SIDE)
        memcpy(to, &all, sizeof all);
    else
        memcpy(to, &pair, sizeof pair);
    if (width == 3)
        to[2] = all[2];
}

INLINE void transpose(quad *q)
{
    quad a = SHUFFLE(quad, q[0], q[1], 0, 4, 1, 5), b = SHUFFLE(quad, q[2], q[3], 0, 4, 1, 5);
    quad c = SHUFFLE(quad, q[0], q[1], 2, 6, 3, 7), d = SHUFFLE(quad, q[2], q[3], 2, 6, 3, 7);
    q[0] = SHUFFLE(quad, a, b, 0, 1, 4, 5);
    q[1] = SHUFFLE(quad, a, b, 2, 3, 6, 7);
    q[2] = SHUFFLE(quad, c, d, 0, 1, 4, 5);
    q[3] = SHUFFLE(quad, c, d, 2, 3, 6, 7);
}

INLINE void move(fields f, void *const *registers, const int width, const bool weaves)
{
    element *record = f.first,
            *columns[] = {registers[0], registers[1], registers[width > 2 ? 2 : 0], registers[width - 1]};
    size_t i = 0;
    for (; i + SIDE <= f.count; i += SIDE, record += SIDE * f.pitch) {
        quad q[SIDE];
        UNROLL
        for (int k = 0; k < SIDE; k++)
            q[k] = weaves ? load(columns[k] + i, SIDE) : load(record + (size_t)k * f.pitch, width);
        transpose(q);
        for (size_t k = 0; weaves && k < SIDE; k += 2) /* the next tile, whose split would only wait for it */
            __builtin_prefetch(record + (f.count + k) * f.pitch, 1, 2);
        UNROLL
        for (int k = 0; k < SIDE; k++)
            if (weaves)
                store(record + (size_t)k * f.pitch, q[k], width);
            else if (k < width)
                store(columns[k] + i, q[k], SIDE);
    }
    for (; i < f.count; i++, record += f.pitch)
        for (int k = 0; k < width; k++)
            *(weaves ? &record[k] : &columns[k][i]) = weaves ? columns[k][i] : record[k];
}

INLINE void move_any(fields f, void *const *registers, const bool weaves)
{
    if (f.width == 2)
        move(f, registers, 2, weaves);
    else if (f.width == 3)
        move(f, registers, 3, weaves);
    else
        move(f, registers, SIDE, weaves);
}

void td_split_fields(void *first, void *const *registers, size_t count, size_t pitch, int width)
{
    move_any((fields){first, count, pitch, width}, registers, false);
}

void td_weave_fields(void *first, void *const *registers, size_t count, size_t pitch, int width)
{
    move_any((fields){first, count, pitch, width}, registers, true);
}
