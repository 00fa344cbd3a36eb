/* Everything mutable in the runtime lives in a context. */
#ifndef TD_CONTEXT_H
#define TD_CONTEXT_H

#include "core/allocator.h"
#include "core/status.h"

struct td_kernel;

/* What a device must provide. Its own state follows this table in a larger struct. */
typedef struct td_backend {
    tide_status (*run)(struct td_backend *backend, tide_context *ctx, const struct td_kernel *kernel);
    void (*close)(struct td_backend *backend);
} td_backend;

/* Draw number `counter` is a pure function of the key and the counter, so any thread can make any draw. */
struct tide_generator {
    uint64_t key, counter;
    tide_generator *previous, *next;
};

struct tide_context {
    td_allocator allocator;
    td_backend *cpu;
    tide_tensor *tensors; /* every live one, so that closing leaves nothing behind */
    int64_t tensor_count;
    tide_generator generator; /* heads the ring of the context's other generators */
    tide_dtype default_dtype;
    int threads;
    char error[1536];
};

static inline tide_generator *td_generator_or_own(tide_context *ctx, tide_generator *generator)
{
    return generator ? generator : &ctx->generator;
}

#endif
