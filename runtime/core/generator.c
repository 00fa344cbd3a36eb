/* The life of random generators. */
#include "core/context.h"

tide_status tide_generator_new(tide_context *ctx, int64_t seed, tide_generator **out)
{
    void *block;
    TD_TRY(td_allocate(ctx, sizeof(tide_generator), 0, &block));
    tide_generator *generator = *out = block;
    *generator = (tide_generator){(uint64_t)seed, 0, &ctx->generator, ctx->generator.next, 1};
    generator->previous->next = generator->next->previous = generator;
    return TIDE_OK;
}

void tide_generator_free(tide_context *ctx, tide_generator *generator)
{
    if (!generator || --generator->owners > 0)
        return;
    generator->previous->next = generator->next;
    generator->next->previous = generator->previous;
    td_deallocate(&ctx->allocator, generator, sizeof *generator, 0);
}

void tide_seed(tide_context *ctx, tide_generator *generator, int64_t seed)
{
    generator = td_generator_or_own(ctx, generator);
    generator->key = (uint64_t)seed;
    generator->counter = 0;
}
