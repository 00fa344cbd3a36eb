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
    tide_set_generator_state(ctx, generator, (tide_generator_state){seed, 0});
}

tide_generator_state tide_get_generator_state(tide_context *ctx, tide_generator *generator)
{
    generator = td_generator_or_own(ctx, generator);
    return (tide_generator_state){(int64_t)generator->key, (int64_t)generator->counter};
}

void tide_set_generator_state(tide_context *ctx, tide_generator *generator, tide_generator_state state)
{
    generator = td_generator_or_own(ctx, generator);
    generator->key = (uint64_t)state.seed;
    generator->counter = (uint64_t)state.counter;
}
