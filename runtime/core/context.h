/* Everything mutable in the runtime lives in a context. */
#ifndef TD_CONTEXT_H
#define TD_CONTEXT_H

#include "core/allocator.h"
#include "core/history.h"

/* Draw number `counter` is a pure function of the key and the counter, so any thread can make any draw. */
struct tide_generator {
    uint64_t key, counter;
    tide_generator *previous, *next;
    int owners; /* a trace that draws from it is one */
};

struct tide_context {
    td_heap *heap; /* with the options that the context was opened with */
    td_allocator allocator;
    td_backend *devices[TD_MAX_DEVICES]; /* NULL until opened */
    tide_device last_device;
    struct td_cuda *cuda; /* the libraries, once they have loaded */
    tide_tensor *tensors; /* every live one, so that closing leaves nothing behind */

    struct td_trace *trace;     /* ops are recorded into this, if there is one */
    struct td_symbols *symbols; /* and these are its expressions */
    struct td_capture *capture; /* ops give their kernels to this, if there is one, and tensors have no memory */

    _Atomic int interruption; /* see core/pace.h */
    struct td_pace *pace;     /* of the job that is being advanced */
    struct td_task *jobs;     /* unfinished, so that closing can cancel them */
    bool is_rehearsing;       /* kernels get ready to run, but do not */

    td_tape tape;
    struct td_observer *observer;       /* a profiler, while one runs */
    struct td_host_op *host_ops;        /* the scalar ops that the host has registered, newest first */
    tide_tensor_op *tensor_ops;         /* likewise */
    _Atomic int64_t holders;            /* the host until it closes the context, and each export that is out */
    struct td_export *_Atomic returned; /* exports that have come back, perhaps from other threads */
    _Atomic int64_t collectors;         /* that want those freed; the first does it, and is the host until it closes */

    tide_generator generator; /* heads the ring of the context's other generators */
    tide_dtype default_dtype;
    int threads;
    char error[1536];
};

/* What is wrong with a host's options, or NULL. */
const char *td_fault_in_options(const tide_context_options *given);

static inline td_usage *td_usage_of(tide_context *ctx, tide_device device)
{
    return device == TIDE_CPU ? &ctx->allocator.usage : &ctx->devices[device]->usage;
}

static inline tide_generator *td_generator_or_own(tide_context *ctx, tide_generator *generator)
{
    return generator ? generator : &ctx->generator;
}

#endif
