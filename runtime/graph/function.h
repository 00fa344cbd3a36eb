/* What a compiled function is in any language: a bounded cache of traces, and the arguments that choose among them. */
#ifndef TD_FUNCTION_H
#define TD_FUNCTION_H

#include "graph/compiled.h"

enum { TD_MOST_VERSIONS = 16 };
enum { TD_KEY_TENSOR = -1, TD_KEY_NUMBER = -2 }; /* the caller's own sorts of entry in a key are 0 or more */

/* Its lists are kept from call to call, so that a call allocates nothing. */
typedef struct td_arguments {
    TD_LIST(int64_t) key;
    TD_LIST(const tide_tensor *) tensors;
    TD_LIST(tide_scalar) symbols; /* their values: each tensor's sizes and each dynamic number, in order */
} td_arguments;

/* A trace, and the calls that it is for. */
typedef struct td_version {
    td_compiled compiled;
    int owners; /* its function, and its jobs */
    int64_t *key;
    int key_count;
    /* For a binding. */
    TD_LIST(td_dim) numbers; /* the expressions among its results */
    int result_count, inner_count, slot;
} td_version;

/* All zeros is an empty one. */
typedef struct td_function {
    td_arguments arguments;
    int count;
    td_version *versions[TD_MOST_VERSIONS]; /* the last used first */
    tide_tensor **outcomes;                 /* room for the results of any of them */
    int most_outcomes;
} td_function;

/* ---- Reading a call ---- */

/* Starts the key with `word`, which is small, and the settings that a trace depends on. */
tide_status td_start_arguments(tide_context *ctx, td_arguments *a, int64_t word);
tide_status td_put_key(tide_context *ctx, td_arguments *a, int64_t sort, int64_t value);
tide_status td_put_tensor(tide_context *ctx, td_arguments *a, const tide_tensor *x);
tide_status td_put_number(tide_context *ctx, td_arguments *a, tide_scalar number);

bool td_has_key(const td_version *version, const int64_t *key, int count);
/* The trace that serves the arguments that were last read, or NULL. `accepts` has a say too, unless it is NULL. */
td_version *td_find_version(const tide_context *ctx, td_function *f, bool (*accepts)(void *, const td_version *),
                            void *argument);

/* ---- Tracing. A version starts as all zeros, and may be a local until it is kept. ---- */

tide_status td_copy_key(tide_context *ctx, td_version *version, const td_arguments *a);
/* A real tensor's spec, with a new symbol for each size. `*sizes` counts those. */
td_spec td_general_spec(tide_context *ctx, const tide_tensor *x, int *sizes);
/* Once recording has stopped: moves it to the front of the cache. After a failure it is still the caller's. */
tide_status td_keep_version(tide_context *ctx, td_function *f, td_version *draft);

/* ---- Freeing. `ctx` is NULL if it has been closed. ---- */

void td_empty_version(tide_context *ctx, td_version *version);
void td_release_version(tide_context *ctx, td_version *version);
void td_forget_versions(tide_context *ctx, td_function *f);
void td_empty_function(tide_context *ctx, td_function *f);

#endif
