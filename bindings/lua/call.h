/*
 * One call from Lua: how a function is described, and how its body reads arguments and gives results.
 *
 * Allocating in Lua may raise, and may run a finalizer that frees any tensor. So the handles for results are made
 * before the body runs, and a body returns a status instead of raising. Between reading a tensor and its last use of
 * it, a body allocates nothing in Lua, unless tl_hold() has it. A body that runs out of memory is run again after a
 * collection.
 */
#ifndef TL_CALL_H
#define TL_CALL_H

#include "core/status.h"
#include "state.h"

enum { TL_ANY = 1 << 30, TL_MAX_RESULTS = 3, TL_MAX_TEMPORARIES = 8, TL_NAME_SIZE = 32 };

/* clang-format off */
#define TL_OPTIONS(X) \
    X(dim) X(keepdim) X(out) X(dtype) X(device) X(requires_grad) X(generator) X(unbiased) X(correction) X(p) X(min) \
    X(max) X(approximate) X(nan) X(posinf) X(neginf) X(rtol) X(atol) X(equal_nan) X(replacement) X(offset) X(mean) X(std) \
    X(decimal) X(dynamic) X(stable) \
    X(columns) X(delimiter) X(header) X(names) X(metadata) X(compress) X(upper) X(rcond) X(descending) X(largest) \
    X(value) X(mode) X(return_inverse) X(return_counts) X(weights) X(size) X(range) X(right) X(diagonal) X(include_self) \
    X(stride) X(padding) X(dilation) X(groups) X(ceil_mode) X(count_include_pad) X(retain_graph) X(create_graph) \
    X(byte_strides) X(readonly) X(owner)
/* clang-format on */

typedef enum tl_option {
#define X(name) TL_OPTION_##name,
    TL_OPTIONS(X)
#undef X
        TL_OPTION_COUNT
} tl_option;

#define TL_WITH(name) ((uint64_t)1 << TL_OPTION_##name)
/* Among the options: says that the keys in argument 1 or 2 are names of the caller's, and not options. */
#define TL_BY_NAME(argument) ((uint64_t)1 << (64 - (argument)))
/* Among the options: says that the function needs real elements or layouts, which a trace does not have. */
#define TL_EAGER ((uint64_t)1 << 61)
#define TL_WITH_PLACEMENT (TL_WITH(dtype) | TL_WITH(device) | TL_WITH(requires_grad))

/* Where a function can be reached. */
typedef enum tl_place { TL_BOTH, TL_MODULE, TL_METHOD, TL_FIELD, TL_METAMETHOD, TL_CUDA, TL_LINALG } tl_place;

typedef struct tl_call tl_call;

typedef struct tl_entry {
    const char *name;
    tide_status (*body)(tl_call *c);
    int most;    /* positional arguments, or TL_ANY */
    int results; /* how many handles to make beforehand */
    uint64_t options;
    tl_place place;
    int variant; /* for a body that serves several functions */
} tl_entry;

/* An entry bound to a state: the first upvalue of its closure. */
typedef struct tl_function {
    tl_state *state;
    tl_entry entry;
    const tide_op *op;
    const tide_tensor_op *tensor_op;
    char name[TL_NAME_SIZE]; /* as errors give it */
} tl_function;

struct tl_call {
    lua_State *L;
    tide_context *ctx;
    const tl_function *function;
    int total;                    /* arguments */
    int positional;               /* the same, less a last table that has no list part */
    int next;                     /* the argument to take next */
    int returned;                 /* values on top of the stack, or -1 to return the handles */
    uint64_t given;               /* options */
    int options[TL_OPTION_COUNT]; /* the stack index of each given one's value */
    tl_handle *results[TL_MAX_RESULTS];
    int temporary_count;
    tide_tensor *temporaries[TL_MAX_TEMPORARIES];
};

/* Keeps a cause, which the error will give after the function's name. */
#define tl_refuse(c, ...) td_fail((c)->ctx, TIDE_BAD_ARGUMENT, __VA_ARGS__)

/* Where to put a tensor that is to be returned. */
static inline tide_tensor **tl_result(tl_call *c, int number)
{
    return &c->results[number]->tensor;
}

/* Returns the `count` values on top of the stack rather than handles. */
static inline tide_status tl_return(tl_call *c, int count)
{
    c->returned = count;
    return TIDE_OK;
}

/* Returns the value at a stack index, if `status` is good. */
tide_status tl_return_index(tl_call *c, tide_status status, int index);
/* Returns a list of integers as a table. In a trace, codes become symbolic dims. */
tide_status tl_return_list(tl_call *c, tide_list list);
void tl_push_scalar(lua_State *L, tide_scalar value);
/* Keeps a tensor alive in an empty handle that no script can reach, so that the body may allocate in Lua. */
void tl_hold(tl_call *c, tl_handle *handle, const tide_tensor *x);
/* Grows Lua's stack enough for a call's options, or to walk the deepest list. It runs no finalizer. */
tide_status tl_make_room(tl_call *c);
/* Fails if the host has taken files and raw pointers away from scripts. `what` is the one that is wanted. */
tide_status tl_require_no_sandbox(tl_call *c, const char *what);
/* Releases a tensor when the call ends. */
const tide_tensor *tl_temporary(tl_call *c, tide_tensor *x);
/* Releases them now, as a body that reads any number of values must. */
void tl_release_temporaries(tl_call *c);

/* Runs a function on the arguments on the stack. */
int tl_dispatch(lua_State *L, const tl_function *function);
/* For a function that skips it: gives the state, or raises if Tide has shut down. */
tl_state *tl_open_state(lua_State *L, const char *name);
/* Likewise: names the op for the trace, if there is one, or raises. */
void tl_enter_trace(lua_State *L, const tl_state *state, const char *name);
/* "file:line: " of the nearest Lua caller, or nothing. */
td_text tl_place_of_caller(lua_State *L);
/* Raises "file:line: name: cause", with the line of the nearest Lua caller. */
__attribute__((noreturn)) int tl_raise(lua_State *L, const char *name, const char *cause);

/* Pushes a tl_function as a userdata. */
tl_function *tl_push_function(lua_State *L, tl_state *state, const tl_entry *entry);
/* Replaces the tl_function on top of the stack by a closure that runs it. */
void tl_close_over(lua_State *L, int metatable);
/* The same, for a tensor's method, which refuses to run without its tensor. */
void tl_close_over_method(lua_State *L, int metatable);

#endif
