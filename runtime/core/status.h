/* Failing with a cause. The caller knows which op it called, so a cause does not repeat the name. */
#ifndef TD_STATUS_H
#define TD_STATUS_H

#include "tide.h"

/* Keeps a cause for tide_error(). */
void td_set_error(tide_context *ctx, const char *format, ...) __attribute__((format(printf, 2, 3), cold));

/* Keeps a cause and gives `status`. A macro, so that compilers and analysers see which status comes back. */
#define td_fail(ctx, status, ...) (td_set_error(ctx, __VA_ARGS__), (tide_status)(status))

#define td_fail_memory(ctx) td_fail(ctx, TIDE_OUT_OF_MEMORY, "out of memory")

/* Returns from the calling function when `call` fails. Only for places that own nothing. */
#define TD_TRY(call)                 \
    do {                             \
        tide_status tried_ = (call); \
        if (tried_ != TIDE_OK)       \
            return tried_;           \
    } while (0)

/*
 * Lays as much of a caller's option struct as both sides know over `options`, which holds the defaults. `given` may be
 * NULL. False if its struct_size was never set. A new field must lie past the old size, not in the padding at its end.
 */
bool td_overlay_options(void *options, const void *given);
/* The same, but it fails, and names the macro that `given` should have started from. */
tide_status td_take_options(tide_context *ctx, void *options, const void *given, const char *defaults);

/* A short text by value, for use within one message. */
typedef struct td_text {
    char chars[384];
} td_text;

#endif
