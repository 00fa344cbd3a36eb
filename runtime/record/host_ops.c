/* Checking and keeping what a host registers. ops/elementwise.c and ops/host_tensor_op.c apply it. */
#include "record/host_ops.h"

#include <string.h>

#include "core/context.h"

static const char NAME_CHARACTERS[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_";

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static tide_status check_name(tide_context *ctx, const char *name)
{
    size_t length = name ? strlen(name) : 0;
    if (length == 0 || length >= TD_OP_NAME_SIZE || strspn(name, NAME_CHARACTERS) < length || is_digit(name[0]))
        return td_fail(ctx, TIDE_BAD_ARGUMENT,
                       "an op's name must be an identifier of at most %d characters, not '%.40s'", TD_OP_NAME_SIZE - 1,
                       name ? name : "");
    bool is_taken = tide_find_op(name) != NULL;
    for (const td_host_op *op = ctx->host_ops; op; op = op->older)
        is_taken |= strcmp(op->op.name, name) == 0;
    for (const tide_tensor_op *op = ctx->tensor_ops; op; op = op->older)
        is_taken |= strcmp(op->name, name) == 0;
    return is_taken ? td_fail(ctx, TIDE_BAD_ARGUMENT, "there is already an op named %s", name) : TIDE_OK;
}

tide_status tide_register_scalar_op(tide_context *ctx, const tide_scalar_op_options *options, const tide_op **out)
{
    tide_scalar_op_options o = TIDE_SCALAR_OP_DEFAULTS;
    TD_TRY(td_take_options(ctx, &o, options, "TIDE_SCALAR_OP_DEFAULTS"));
    TD_TRY(check_name(ctx, o.name));
    if (o.arity < 1 || o.arity > TIDE_MAX_ARITY)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the arity is %d, but must be from 1 to %d", o.arity, TIDE_MAX_ARITY);
    if (!o.float32 && !o.float64)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "%s needs a loop for float32, for float64 or for both", o.name);
    int id = ctx->host_ops ? (int)ctx->host_ops->op.id + 1 : TD_OP_COUNT;
    if (id >= TD_OP_COUNT + TD_MOST_HOST_OPS)
        return td_fail(ctx, TIDE_UNAVAILABLE, "a context has room for %d scalar ops", TD_MOST_HOST_OPS);

    size_t name_size = strlen(o.name) + 1, cuda_size = o.cuda ? strlen(o.cuda) + 1 : 0;
    td_host_op *op = td_malloc(ctx->heap, sizeof *op + name_size + cuda_size);
    if (!op)
        return td_fail_memory(ctx);
    char *name = memcpy(op + 1, o.name, name_size), *cuda = o.cuda ? memcpy(name + name_size, o.cuda, cuda_size) : NULL;
    *op = (td_host_op){
        {name, (td_op)id, o.arity, TD_RULE_FLOAT, true}, {o.float32, o.float64}, o.user, cuda, ctx->host_ops};
    ctx->host_ops = op;
    *out = &op->op;
    return TIDE_OK;
}

/* ---- Signatures ---- */

typedef struct word {
    const char *start;
    size_t length;
} word;

typedef struct parser {
    const char *at;
    int name_count;
    word names[TD_MOST_SIZE_NAMES];
} parser;

static bool accept(parser *p, const char *mark)
{
    p->at += strspn(p->at, " ");
    bool is_there = strncmp(p->at, mark, strlen(mark)) == 0;
    p->at += is_there ? strlen(mark) : 0;
    return is_there;
}

static word peek(parser *p)
{
    accept(p, "");
    return (word){p->at, strspn(p->at, NAME_CHARACTERS)};
}

static bool is_same(word a, word b)
{
    return a.length == b.length && memcmp(a.start, b.start, a.length) == 0;
}

/* Each of these gives what it expected and did not find, or NULL. */

static const char *parse_size(parser *p, bool is_input, int64_t *size)
{
    enum { MOST_DIGITS = 12 };
    word w = peek(p);
    if (w.length == 0 || (is_digit(*w.start) && (w.length > MOST_DIGITS || strspn(w.start, "0123456789") < w.length)))
        return "a size";
    *size = 0;
    if (is_digit(*w.start)) {
        for (size_t i = 0; i < w.length; i++)
            *size = 10 * *size + (w.start[i] - '0');
    } else {
        int n = 0;
        while (n < p->name_count && !is_same(p->names[n], w))
            n++;
        if (n == p->name_count && (!is_input || n == TD_MOST_SIZE_NAMES))
            return is_input ? "at most 16 names" : "a name that an input has";
        p->names[n] = w;
        p->name_count += n == p->name_count;
        *size = -1 - n;
    }
    p->at += w.length;
    return NULL;
}

static const char *parse_pattern(parser *p, bool is_input, td_pattern *pattern)
{
    word w = peek(p);
    for (tide_dtype dtype = TIDE_BOOL; dtype <= TIDE_FLOAT64; dtype++)
        if (is_same(w, (word){tide_dtype_name(dtype), strlen(tide_dtype_name(dtype))}))
            pattern->dtype = dtype;
    if (pattern->dtype == TIDE_AUTO)
        return "a dtype";
    p->at += w.length;
    if (!accept(p, "["))
        return "[";
    if (accept(p, "]"))
        return NULL;
    tide_list *sizes = &pattern->sizes;
    do {
        const char *expected =
            sizes->count < TIDE_MAX_DIMS ? parse_size(p, is_input, &sizes->items[sizes->count++]) : "at most 16 dims";
        if (expected)
            return expected;
    } while (accept(p, ","));
    return accept(p, "]") ? NULL : "a comma or ]";
}

static const char *parse_side(parser *p, bool is_input, td_pattern *patterns, int *count)
{
    const char *expected;
    do {
        if (*count == (is_input ? TD_MAX_INPUTS : TD_MAX_RESULTS))
            return is_input ? "at most 4 inputs" : "at most 3 results";
        expected = parse_pattern(p, is_input, &patterns[(*count)++]);
    } while (!expected && accept(p, ","));
    return expected;
}

static tide_status parse_signature(tide_context *ctx, tide_tensor_op *op)
{
    parser p = {.at = op->signature};
    const char *expected = parse_side(&p, true, op->patterns, &op->input_count);
    if (!expected)
        expected = accept(&p, "->") ? parse_side(&p, false, op->patterns + op->input_count, &op->result_count) : "->";
    if (!expected && !*p.at)
        return TIDE_OK;
    return td_fail(ctx, TIDE_BAD_ARGUMENT,
                   "the signature of %s needs %s at '%.20s'; write it as \"float32[n, 3] -> int64[n]\"", op->name,
                   expected ? expected : "to end", p.at);
}

tide_status tide_register_tensor_op(tide_context *ctx, const tide_tensor_op_options *options,
                                    const tide_tensor_op **out)
{
    tide_tensor_op_options o = TIDE_TENSOR_OP_DEFAULTS;
    TD_TRY(td_take_options(ctx, &o, options, "TIDE_TENSOR_OP_DEFAULTS"));
    TD_TRY(check_name(ctx, o.name));
    if (!o.signature || !o.run)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "%s needs a signature and a function to run", o.name);
    size_t size = strlen(o.signature) + 1;
    tide_tensor_op *op = td_calloc(ctx->heap, 1, sizeof *op + size);
    if (!op)
        return td_fail_memory(ctx);
    memcpy(op->name, o.name, strlen(o.name) + 1);
    memcpy(op->signature, o.signature, size);
    tide_status status = parse_signature(ctx, op);
    if (status != TIDE_OK) {
        td_free(op);
        return status;
    }
    op->options = o;
    op->older = ctx->tensor_ops;
    *out = ctx->tensor_ops = op;
    return TIDE_OK;
}

void td_forget_host_ops(tide_context *ctx)
{
    for (td_host_op *op; (op = ctx->host_ops); td_free(op))
        ctx->host_ops = op->older;
    for (tide_tensor_op *op; (op = ctx->tensor_ops); td_free(op))
        ctx->tensor_ops = op->older;
}
