/* Keeps the elements at which a mask is set: each piece is counted, and then knows where its elements go. */
#include <string.h>

#include "cpu/library.h"

enum { MOST_PIECES = 256, LEAST_PIECE = 32768, WORD = 8 };

typedef struct compacting {
    const td_compaction *c;
    int64_t piece;
    int64_t *starts; /* first each piece's count, one place on */
} compacting;

static uint64_t word_at(const uint8_t *mask)
{
    uint64_t word;
    memcpy(&word, mask, WORD);
    return word;
}

static void count_pieces(const void *argument, int64_t first, int64_t end, char *scratch)
{
    (void)scratch;
    const compacting *job = argument;
    for (int64_t piece = first; piece < end; piece++) {
        int64_t i = piece * job->piece, stop = td_min(i + job->piece, job->c->length), count = 0;
        for (; i + WORD <= stop; i += WORD) /* the product adds up the bytes in its top one */
            count += (int64_t)(word_at(job->c->mask + i) * 0x0101010101010101u >> 56);
        for (; i < stop; i++)
            count += job->c->mask[i];
        job->starts[piece + 1] = count;
    }
}

/*
 * Every element is written, and only a kept one moves the place on, which leaves no branch to guess. It stops at the
 * last kept one, so that nothing is written past the piece's own.
 */
#define KEEP_LOOP(name, T, element)                                                 \
    static void name(const td_compaction *c, int64_t i, int64_t place, int64_t end) \
    {                                                                               \
        typedef T kept;                                                             \
        const uint8_t *restrict mask = c->mask;                                     \
        const kept *restrict in = (const kept *)c->in;                              \
        kept *restrict out = (kept *)c->out;                                        \
        (void)in;                                                                   \
        while (place + WORD <= end) {                                               \
            if (word_at(mask + i) == 0) {                                           \
                i += WORD;                                                          \
                continue;                                                           \
            }                                                                       \
            for (int j = 0; j < WORD; j++, place += mask[i++])                      \
                out[place] = (element);                                             \
        }                                                                           \
        for (; place < end; place += mask[i++])                                     \
            out[place] = (element);                                                 \
    }

KEEP_LOOP(keep_8, uint8_t, in[i])
KEEP_LOOP(keep_16, uint16_t, in[i])
KEEP_LOOP(keep_32, uint32_t, in[i])
KEEP_LOOP(keep_64, uint64_t, in[i])
KEEP_LOOP(keep_places, int64_t, i + 1)

static void keep_pieces(const void *argument, int64_t first, int64_t end, char *scratch)
{
    (void)scratch;
    static void (*const loops[])(const td_compaction *, int64_t, int64_t, int64_t) = {keep_8, keep_16, keep_32,
                                                                                      keep_64};
    const compacting *job = argument;
    (job->c->in ? loops[td_bits_for(td_dtype_bytes(job->c->dtype))]
                : keep_places)(job->c, first * job->piece, job->starts[first], job->starts[end]);
}

tide_status td_cpu_compact(td_backend *self, tide_context *ctx, const td_compaction *compaction)
{
    int64_t starts[MOST_PIECES + 1];
    compacting job = {compaction, td_max(td_ceil_div(compaction->length, MOST_PIECES), LEAST_PIECE), starts};
    int64_t pieces = td_ceil_div(compaction->length, job.piece);
    starts[0] = 0;
    TD_TRY(td_cpu_spread((td_cpu *)self, ctx, &(td_work){count_pieces, &job, pieces, 2 * job.piece, 0}));
    for (int64_t piece = 0; piece < pieces; piece++)
        starts[piece + 1] += starts[piece];
    return td_cpu_spread((td_cpu *)self, ctx, &(td_work){keep_pieces, &job, pieces, 12 * job.piece, 0});
}
