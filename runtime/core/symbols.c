/* Interning expressions, bounding them, and computing their values. */
#include "core/symbols.h"

#include <math.h>
#include <string.h>

td_symbols *td_symbols_new(td_heap *heap, bool has_examples)
{
    td_symbols *symbols = td_malloc(heap, sizeof *symbols);
    if (!symbols)
        return NULL;
    *symbols = (td_symbols){.arena.heap = heap, .owners = 1, .has_examples = has_examples, .is_open = true, .site = ""};
    symbols->link = &heap->symbols;
    if ((symbols->next = heap->symbols))
        symbols->next->link = &symbols->next;
    return heap->symbols = symbols;
}

void td_symbols_release(td_symbols *symbols)
{
    if (!symbols || --symbols->owners > 0)
        return;
    if ((*symbols->link = symbols->next))
        symbols->next->link = symbols->link;
    td_arena_free(&symbols->arena);
    td_free(symbols->expressions.at);
    td_free(symbols->constraints.at);
    td_free(symbols->buckets);
    td_free(symbols);
}

/* ---- Values. They are Lua's: integers wrap, and division rounds down. ---- */

static int64_t join_integers(td_form form, int64_t a, int64_t b)
{
    switch (form) {
    case TD_SUM:
        return (int64_t)((uint64_t)a + (uint64_t)b);
    case TD_PRODUCT:
        return (int64_t)((uint64_t)a * (uint64_t)b);
    case TD_FLOOR_DIV:
        return b == 0 || b == -1 ? (int64_t)((uint64_t)a * (uint64_t)b) : a / b - (a % b != 0 && (a < 0) != (b < 0));
    case TD_MAX:
        return td_max(a, b);
    case TD_MIN:
        return td_min(a, b);
    default:
        return a == 1 ? b : a;
    }
}

static double join_reals(td_form form, double a, double b)
{
    double rest = form == TD_REAL_MOD ? fmod(a, b) : 0;
    switch (form) {
    case TD_REAL_ADD:
        return a + b;
    case TD_REAL_SUB:
        return a - b;
    case TD_REAL_MUL:
        return a * b;
    case TD_REAL_DIV:
        return a / b;
    case TD_REAL_FLOOR_DIV:
        return floor(a / b);
    case TD_REAL_MOD:
        return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    default:
        return b == 2 ? a * a : pow(a, b);
    }
}

/* With no `values`, from the operands' examples. */
static tide_scalar compute(const td_expression *e, const tide_scalar *values)
{
    tide_scalar in[TD_MOST_OPERANDS], result = td_integer(e->number);
    in[0] = in[1] = result;
    for (int i = 0; i < e->count; i++)
        in[i] = values ? td_value_of(e->operands[i], values) : td_example_of(e->operands[i]);
    if (e->form == TD_REAL)
        result.kind = TIDE_KIND_FLOAT;
    else if (e->form > TD_REAL)
        result = td_real(join_reals(e->form, td_as_real(in[0]), td_as_real(in[1])));
    else if (e->form == TD_WHOLE && !td_as_integer(in[0], &result.integer))
        result.integer = 0;
    for (int i = 0; e->form < TD_WHOLE && i < e->count; i++)
        result.integer =
            i == 0 && e->form > TD_PRODUCT ? in[0].integer : join_integers(e->form, result.integer, in[i].integer);
    return result;
}

void td_evaluate(const td_symbols *symbols, int count, const tide_scalar *given, tide_scalar *values)
{
    for (int id = 0; id < count; id++) {
        const td_expression *e = symbols->expressions.at[id];
        values[id] = e->form == TD_SYMBOL ? given[e->number] : compute(e, values);
    }
}

int64_t td_symbolic_example(td_dim dim)
{
    return td_expression_of(dim)->example.integer;
}

/* ---- Bounds. One that a double cannot hold exactly is given up. ---- */

static double times(double a, double b)
{
    return a == 0 || b == 0 ? 0 : a * b;
}

static double as_low(double low)
{
    return low > -0x1p52 ? fmin(low, 0x1p52) : -INFINITY;
}

static double as_high(double high)
{
    return -as_low(-high);
}

static void narrow_by(td_expression *e, double low, double high)
{
    if (e->form == TD_PRODUCT) {
        double a = times(e->low, low), b = times(e->low, high), c = times(e->high, low), d = times(e->high, high);
        e->low = fmin(fmin(a, b), fmin(c, d));
        e->high = fmax(fmax(a, b), fmax(c, d));
    } else if (e->form == TD_FLOOR_DIV) {
        bool plain = low == high && low > 0, natural = e->low >= 0 && low >= 0;
        e->low = plain && fabs(e->low) < 0x1p26 ? floor(e->low / low) : natural ? 0 : -INFINITY;
        e->high = plain && fabs(e->high) < 0x1p26 ? floor(e->high / low) : natural ? e->high : INFINITY;
    } else {
        e->low = e->form == TD_SUM ? e->low + low : e->form == TD_MAX ? fmax(e->low, low) : fmin(e->low, low);
        e->high = e->form == TD_SUM ? e->high + high : e->form == TD_MIN ? fmin(e->high, high) : fmax(e->high, high);
    }
    e->low = as_low(e->low);
    e->high = as_high(e->high);
}

static void bound(td_expression *e)
{
    bool has_number = e->form == TD_SUM || e->form == TD_PRODUCT;
    e->low = -INFINITY;
    e->high = INFINITY;
    e->may_wrap = e->form == TD_WHOLE || (has_number && (e->number < INT32_MIN || e->number > INT32_MAX));
    if (e->form == TD_SYMBOL || e->form >= TD_WHOLE)
        return;
    for (int i = 0; i < e->count; i++)
        e->may_wrap |= td_dim_may_wrap(e->operands[i]);
    e->low = has_number ? (double)e->number : td_dim_low(e->operands[0]);
    e->high = has_number ? (double)e->number : td_dim_high(e->operands[0]);
    for (int i = !has_number; i < e->count; i++)
        narrow_by(e, td_dim_low(e->operands[i]), td_dim_high(e->operands[i]));
    if (has_number && e->may_wrap && (isinf(e->low) || isinf(e->high))) {
        e->low = -INFINITY;
        e->high = INFINITY;
    }
}

/* Subtracting first lets common terms cancel, but n + 1 is not above n where it wraps. */
void td_bound_gap(td_dim a, td_dim b, double *low, double *high)
{
    if (a.bits == b.bits || !(td_dim_may_wrap(a) || td_dim_may_wrap(b))) {
        a = td_symbolic_add(a, b, -1);
        b = td_dim_of(0);
    }
    *low = as_low(td_dim_low(a)) - as_high(td_dim_high(b));
    *high = as_high(td_dim_high(a)) - as_low(td_dim_low(b));
}

/* ---- Interning ---- */

static td_expression **bucket_for(const td_symbols *symbols, td_form form, int64_t number, const td_dim *operands,
                                  int count)
{
    uint64_t hash =
        td_hash(operands, (size_t)count * sizeof *operands) + ((uint64_t)number + form) * 0x9e3779b97f4a7c15u;
    return &symbols->buckets[(hash >> 20) % (uint64_t)symbols->bucket_count];
}

static void enter(td_symbols *symbols, td_expression *e)
{
    td_expression **bucket = bucket_for(symbols, e->form, e->number, e->operands, e->count);
    e->next = *bucket;
    *bucket = e;
}

static bool make_room(td_symbols *symbols)
{
    if (symbols->expressions.count < symbols->bucket_count)
        return true;
    int count = 4 * symbols->bucket_count + 61;
    td_expression **buckets = td_calloc(symbols->arena.heap, (size_t)count, sizeof(td_expression *));
    if (!buckets)
        return false;
    td_free(symbols->buckets);
    symbols->buckets = buckets;
    symbols->bucket_count = count;
    for (int id = 0; id < symbols->expressions.count; id++)
        enter(symbols, symbols->expressions.at[id]);
    return true;
}

static td_dim out_of_memory(td_symbols *symbols)
{
    symbols->out_of_memory = true;
    return td_dim_of(0);
}

td_dim td_intern(td_symbols *symbols, td_form form, int64_t number, const td_dim *operands, int count)
{
    size_t bytes = (size_t)count * sizeof *operands;
    if (!make_room(symbols))
        return out_of_memory(symbols);
    td_expression *e = *bucket_for(symbols, form, number, operands, count);
    while (e && (e->form != form || e->number != number || e->count != count ||
                 (count > 0 && memcmp(e->operands, operands, bytes) != 0)))
        e = e->next;
    if (e)
        return td_dim_for(e);
    e = td_arena_take(&symbols->arena, sizeof *e + bytes);
    if (!e || !TD_APPEND(symbols->arena.heap, symbols->expressions, e))
        return out_of_memory(symbols);
    *e = (td_expression){
        symbols,       NULL, symbols->expressions.count - 1, form, number, form >= TD_REAL, .same_as = td_dim_for(e),
        .count = count};
    for (int i = 0; i < count; i++)
        e->operands[i] = operands[i];
    e->example = compute(e, NULL);
    bound(e);
    enter(symbols, e);
    return td_dim_for(e);
}

td_dim td_new_symbol(td_symbols *symbols, const char *name, bool is_size, tide_scalar example)
{
    const char *kept = td_arena_copy(&symbols->arena, name, strlen(name) + 1);
    td_dim dim = kept ? td_intern(symbols, TD_SYMBOL, symbols->symbol_count++, NULL, 0) : out_of_memory(symbols);
    if (!td_is_symbolic(dim))
        return dim;
    td_expression *e = td_expression_of(dim);
    e->name = kept;
    e->example = example;
    e->is_real = example.kind == TIDE_KIND_FLOAT;
    e->may_wrap = !is_size;
    e->low = is_size ? 0 : -INFINITY;
    return dim;
}

/* An integer too large for a plain dim is a sum of nothing. */
td_dim td_number_dim(td_symbols *symbols, tide_scalar number)
{
    if (number.kind != TIDE_KIND_FLOAT && number.integer >= -TD_LARGEST_PLAIN && number.integer <= TD_LARGEST_PLAIN)
        return td_dim_of(number.integer);
    return td_intern(symbols, number.kind == TIDE_KIND_FLOAT ? TD_REAL : TD_SUM, number.integer, NULL, 0);
}
