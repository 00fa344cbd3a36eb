/* What a host may keep control of: memory, threads and what scripts can reach. Part of tide.h. */
#ifndef TIDE_HOST_H
#define TIDE_HOST_H

/* ---- Opening a context on the host's terms ---- */

/* One part of a parallel job. It never waits for another part, and needs about 48 KB of stack. */
typedef void tide_task(void *data, int index);

/* Start from TIDE_CONTEXT_DEFAULTS. The callbacks are called only from a thread that is inside a call to Tide. */
typedef struct tide_context_options {
    size_t struct_size;
    /* Gives a block, or NULL. The alignment is a power of two, at most 64, and the size a multiple of it. */
    void *(*allocate)(void *user, size_t size, size_t alignment);
    /* Takes a block back, with the size that it was asked for with. */
    void (*deallocate)(void *user, void *block, size_t size);
    /* Calls task(data, i) for each i from 0 to count - 1, on any threads, and returns once all have. */
    void (*parallel_for)(void *user, tide_task *task, void *data, int count);
    void *user;         /* for those three */
    int64_t memory_cap; /* the most bytes that the context may hold from the allocator, for any purpose; 0 for no cap */
    int max_threads;    /* the most that ops may use, and the count that they start with; 0 leaves it to Tide */
    bool sandbox;       /* scripts can reach neither files nor raw pointers; C still can */
} tide_context_options;

#define TIDE_CONTEXT_DEFAULTS                                             \
    {                                                                     \
        sizeof(tide_context_options), NULL, NULL, NULL, NULL, 0, 0, false \
    }

/* As tide_open(), with options; NULL gives the defaults. With `parallel_for`, Tide starts no thread. */
tide_status tide_open_with(const tide_context_options *options, tide_context **out);

#endif
