#include "graph/function.h"

#include <stdio.h>
#include <string.h>

#include "core/context.h"

enum { LONGEST_KEY = 1 << 22 }; /* tables that share their subtables can stand for more than could be walked */

/* ---- Reading a call ---- */

tide_status td_put_key(tide_context *ctx, td_arguments *a, int64_t sort, int64_t value)
{
    if (a->key.count > LONGEST_KEY)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "its arguments hold too many values; put large data in a tensor");
    if (!TD_RESERVE(ctx->heap, a->key, 2))
        return td_fail_memory(ctx);
    a->key.at[a->key.count++] = sort;
    a->key.at[a->key.count++] = value;
    return TIDE_OK;
}

tide_status td_start_arguments(tide_context *ctx, td_arguments *a, int64_t word)
{
    a->key.count = a->tensors.count = a->symbols.count = 0;
    return td_put_key(ctx, a, word, (int64_t)ctx->default_dtype << 1 | ctx->tape.is_off);
}

tide_status td_put_tensor(tide_context *ctx, td_arguments *a, const tide_tensor *x)
{
    if (!TD_APPEND(ctx->heap, a->tensors, x) || !TD_RESERVE(ctx->heap, a->symbols, x->rank))
        return td_fail_memory(ctx);
    for (int axis = 0; axis < x->rank; axis++)
        a->symbols.at[a->symbols.count++] = td_integer(td_size(x, axis));
    return td_put_key(ctx, a, TD_KEY_TENSOR, (int64_t)x->device << 16 | x->rank << 8 | (int)x->dtype);
}

tide_status td_put_number(tide_context *ctx, td_arguments *a, tide_scalar number)
{
    return TD_APPEND(ctx->heap, a->symbols, number) ? td_put_key(ctx, a, TD_KEY_NUMBER, number.kind)
                                                    : td_fail_memory(ctx);
}

bool td_has_key(const td_version *version, const int64_t *key, int count)
{
    return version->key_count == count && memcmp(version->key, key, (size_t)count * sizeof *key) == 0;
}

static void put_first(td_function *f, int place, td_version *version)
{
    memmove(f->versions + 1, f->versions, (size_t)place * sizeof(td_version *));
    f->versions[0] = version;
}

td_version *td_find_version(const tide_context *ctx, td_function *f, bool (*accepts)(void *, const td_version *),
                            void *argument)
{
    const td_arguments *a = &f->arguments;
    for (int place = 0; place < f->count; place++) {
        td_version *v = f->versions[place];
        if (td_has_key(v, a->key.at, a->key.count) && (!accepts || accepts(argument, v)) &&
            td_serves(ctx, &v->compiled, a->tensors.at, a->symbols.at)) {
            put_first(f, place, v);
            return v;
        }
    }
    return NULL;
}

/* ---- Tracing ---- */

tide_status td_copy_key(tide_context *ctx, td_version *version, const td_arguments *a)
{
    size_t bytes = (size_t)a->key.count * sizeof(int64_t);
    if (!(version->key = td_malloc(ctx->heap, bytes)))
        return td_fail_memory(ctx);
    memcpy(version->key, a->key.at, bytes);
    version->key_count = a->key.count;
    return TIDE_OK;
}

/* Sizes are A to Z, then A1 to Z1, and so on. */
td_spec td_general_spec(tide_context *ctx, const tide_tensor *x, int *sizes)
{
    td_spec spec = td_spec_like(x, x->dtype, x->device);
    for (int axis = 0; axis < x->rank; axis++, ++*sizes) {
        char name[16];
        (void)snprintf(name, sizeof name, "%c%.0d", 'A' + *sizes % 26, *sizes / 26);
        spec.shape.at[axis] = td_new_symbol(ctx->symbols, name, true, td_integer(td_size(x, axis)));
    }
    return spec;
}

/* Slots count from 1, and a version that is dropped hands its own on. */
tide_status td_keep_version(tide_context *ctx, td_function *f, td_version *draft)
{
    TD_TRY(td_finish_compiled(ctx, &draft->compiled));
    int count = draft->compiled.results.count;
    bool has_room =
        count <= f->most_outcomes || td_grow(ctx->heap, &f->outcomes, &f->most_outcomes, count, sizeof(tide_tensor *));
    td_version *version = has_room ? td_malloc(ctx->heap, sizeof *version) : NULL;
    if (!version)
        return td_fail_memory(ctx);
    *version = *draft;
    version->owners = 1;
    version->slot = f->count < TD_MOST_VERSIONS ? f->count + 1 : f->versions[f->count - 1]->slot;
    if (f->count == TD_MOST_VERSIONS)
        td_release_version(ctx, f->versions[--f->count]);
    put_first(f, f->count++, version);
    return TIDE_OK;
}

/* ---- Freeing ---- */

void td_empty_version(tide_context *ctx, td_version *version)
{
    td_free_compiled(ctx, &version->compiled);
    td_free(version->numbers.at);
    td_free(version->key);
}

void td_release_version(tide_context *ctx, td_version *version)
{
    if (--version->owners > 0)
        return;
    td_empty_version(ctx, version);
    td_free(version);
}

void td_forget_versions(tide_context *ctx, td_function *f)
{
    while (f->count > 0)
        td_release_version(ctx, f->versions[--f->count]);
}

void td_empty_function(tide_context *ctx, td_function *f)
{
    td_forget_versions(ctx, f);
    td_free(f->arguments.key.at);
    td_free(f->arguments.tensors.at);
    td_free(f->arguments.symbols.at);
    td_free(f->outcomes);
    *f = (td_function){0};
}
