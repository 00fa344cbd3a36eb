#include "ops/equation.h"

#include <string.h>

#include "ops/matrices.h"

/* A symbol is a letter's ASCII code, or below that the place of a dim from the end of the ellipsis, from 1. */
enum { SYMBOLS = 128, NO_ELLIPSIS = -1 };

typedef struct reader {
    tide_context *ctx;
    const char *next;
    td_equation *equation;
    int label_count, ellipsis_rank;
    uint8_t labels[SYMBOLS];
    uint8_t uses[SYMBOLS]; /* 0, 1, or 2 for more */
} reader;

/* What is written for one tensor. */
typedef struct term {
    int count, ellipsis; /* its letters, and how many of them come before the ellipsis */
    uint8_t letters[TIDE_MAX_DIMS];
} term;

static bool is_letter(int c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool take(reader *r, const char *word)
{
    r->next += strspn(r->next, " ");
    bool found = strncmp(r->next, word, strlen(word)) == 0;
    r->next += found ? strlen(word) : 0;
    return found;
}

static tide_status refuse_rest(const reader *r)
{
    return td_fail(r->ctx, TIDE_BAD_ARGUMENT, "cannot read the equation from '%.20s' on; it is like 'ij,...jk->...ik'",
                   r->next);
}

static tide_status read_term(reader *r, term *t)
{
    *t = (term){.ellipsis = NO_ELLIPSIS};
    for (;;) {
        if (take(r, "...")) {
            if (t->ellipsis != NO_ELLIPSIS)
                return td_fail(r->ctx, TIDE_BAD_ARGUMENT, "a term of the equation has more than one '...'");
            t->ellipsis = t->count;
        } else if (!is_letter(*r->next)) {
            return TIDE_OK;
        } else if (t->count == TIDE_MAX_DIMS) {
            return td_fail(r->ctx, TIDE_BAD_SHAPE, "a term has more labels than the %d dims that a tensor may have",
                           TIDE_MAX_DIMS);
        } else {
            t->letters[t->count++] = (uint8_t)*r->next++;
        }
    }
}

/* The symbol of an axis, when the ellipsis stands for `spare` dims. */
static int symbol_at(const term *t, int spare, int axis)
{
    if (t->ellipsis == NO_ELLIPSIS || axis < t->ellipsis)
        return t->letters[axis];
    return axis < t->ellipsis + spare ? t->ellipsis + spare - axis : t->letters[axis - spare];
}

static tide_status refuse_sizes(const reader *r, int symbol, size_t number, const tide_tensor *x, td_dim size,
                                td_dim earlier)
{
    const char letter[] = {(char)symbol, '\0'};
    return td_fail(r->ctx, TIDE_BAD_SHAPE, "'%s' has size %s in operand %zu, %s, but had size %s",
                   is_letter(symbol) ? letter : "...", td_size_text(size).chars, number, td_shape_text(x).chars,
                   td_size_text(earlier).chars);
}

/* Labels the next axis of an operand. Sizes broadcast between operands, but not within one. */
static tide_status label_axis(reader *r, int symbol, size_t number, const tide_tensor *x, td_subscripts *subscripts)
{
    if (r->uses[symbol] == 0) {
        if (r->label_count == TD_MAX_LABELS)
            return td_fail(r->ctx, TIDE_BAD_SHAPE, "the equation has more than %d distinct dims", TD_MAX_LABELS);
        r->equation->sizes[r->label_count] = td_dim_of(1);
        r->labels[symbol] = (uint8_t)r->label_count++;
    }
    r->uses[symbol] = r->uses[symbol] == 0 ? 1 : 2;
    int label = r->labels[symbol], twin = td_find_label(subscripts, label);
    td_dim size = x->sizes[subscripts->rank], earlier = r->equation->sizes[label];
    if (twin >= 0 && !td_dims_equal(r->ctx, size, x->sizes[twin]))
        return refuse_sizes(r, symbol, number, x, size, x->sizes[twin]);
    if (!td_dims_broadcast(r->ctx, earlier, size, &r->equation->sizes[label]))
        return refuse_sizes(r, symbol, number, x, size, earlier);
    subscripts->at[subscripts->rank++] = (uint8_t)label;
    return TIDE_OK;
}

static tide_status read_input(reader *r, size_t number, const tide_tensor *x, td_subscripts *subscripts)
{
    term t;
    TD_TRY(read_term(r, &t));
    if (*r->next && *r->next != ',' && strncmp(r->next, "->", 2) != 0)
        return refuse_rest(r);
    int spare = x->rank - t.count;
    if (spare < 0 || (spare > 0 && t.ellipsis == NO_ELLIPSIS))
        return td_fail(r->ctx, TIDE_BAD_SHAPE, "operand %zu is %s, but its term has %d label%s", number,
                       td_shape_text(x).chars, t.count, t.count == 1 ? "" : "s");
    r->ellipsis_rank = spare > r->ellipsis_rank ? spare : r->ellipsis_rank;
    subscripts->rank = 0;
    for (int axis = 0; axis < x->rank; axis++)
        TD_TRY(label_axis(r, symbol_at(&t, spare, axis), number, x, subscripts));
    return TIDE_OK;
}

static tide_status add_output(const reader *r, int symbol)
{
    td_subscripts *output = &r->equation->output;
    if (r->uses[symbol] == 0)
        return td_fail(r->ctx, TIDE_BAD_ARGUMENT, "the output's label '%c' is in no operand", symbol);
    if (td_find_label(output, r->labels[symbol]) >= 0)
        return td_fail(r->ctx, TIDE_BAD_ARGUMENT, "the label '%c' is repeated in the output", symbol);
    if (output->rank == TIDE_MAX_DIMS)
        return td_fail(r->ctx, TIDE_BAD_SHAPE, "the result would have more than %d dims", TIDE_MAX_DIMS);
    output->at[output->rank++] = r->labels[symbol];
    return TIDE_OK;
}

static tide_status read_output(reader *r)
{
    term t;
    TD_TRY(read_term(r, &t));
    if (*r->next)
        return refuse_rest(r);
    int spare = t.ellipsis == NO_ELLIPSIS ? 0 : r->ellipsis_rank;
    for (int axis = 0; axis < t.count + spare; axis++)
        TD_TRY(add_output(r, symbol_at(&t, spare, axis)));
    return TIDE_OK;
}

/* The ellipsis, then the letters that are used once, in the order of ASCII. */
static tide_status imply_output(const reader *r)
{
    for (int place = r->ellipsis_rank; place > 0; place--)
        TD_TRY(add_output(r, place));
    for (int symbol = 'A'; symbol <= 'z'; symbol++)
        if (r->uses[symbol] == 1)
            TD_TRY(add_output(r, symbol));
    return TIDE_OK;
}

static size_t count_inputs(const char *text)
{
    size_t count = 1;
    for (; *text && *text != '>'; text++)
        count += *text == ',';
    return count;
}

tide_status td_read_equation(tide_context *ctx, const char *text, const tide_tensor *const *operands, size_t count,
                             td_equation *equation, td_subscripts *inputs)
{
    size_t wanted = count_inputs(text);
    if (wanted != count)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the equation is for %zu operand%s, but got %zu", wanted,
                       wanted == 1 ? "" : "s", count);
    reader r = {.ctx = ctx, .next = text, .equation = equation};
    for (size_t i = 0; i < count; i++) {
        TD_TRY(read_input(&r, i + 1, operands[i], &inputs[i]));
        take(&r, ",");
    }
    equation->output.rank = 0;
    return take(&r, "->") ? read_output(&r) : imply_output(&r);
}
