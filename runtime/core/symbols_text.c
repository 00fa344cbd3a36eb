/* Printing expressions as Lua would write them. What does not fit in a td_text is cut short with "...". */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/symbols.h"

enum { DEEPEST = 24 };
/* How tightly a form holds its operands. */
enum { ANY, ADDS, MULTIPLIES, RAISES, WHOLE };

typedef struct writer {
    td_text text;
    size_t length;
} writer;

static bool is_full(const writer *w)
{
    return w->length + 4 >= sizeof w->text.chars;
}

static void put(writer *w, const char *words)
{
    if (!*words)
        return;
    for (; *words && !is_full(w); words++)
        w->text.chars[w->length++] = *words;
    memcpy(w->text.chars + w->length, *words ? "..." : "\0\0\0", 4);
}

static void put_integer(writer *w, const char *before, int64_t number, bool without_sign, const char *after)
{
    char digits[24];
    (void)snprintf(digits, sizeof digits, "%" PRId64, number);
    put(w, before);
    /* Lua would read its digits as a float. It is its own negative. */
    put(w, number == INT64_MIN ? "math.mininteger" : digits + (without_sign && number < 0));
    put(w, after);
}

/* With the digits that it takes to read back the same, and never as an integer. */
static void put_real(writer *w, double number)
{
    char digits[32];
    if (!isfinite(number)) {
        put(w, isnan(number) ? "(0 / 0)" : number > 0 ? "math.huge" : "-math.huge");
        return;
    }
    for (int count = 15; count == 15 || (count <= 17 && strtod(digits, NULL) != number); count++)
        (void)snprintf(digits, sizeof digits, "%.*g", count, number);
    put(w, digits);
    put(w, digits[strspn(digits, "-0123456789")] ? "" : ".0");
}

static int binding_of(const td_expression *e)
{
    if (e->form == TD_REAL)
        return signbit(e->example.real) ? RAISES : WHOLE; /* -2 ^ N is -(2 ^ N) */
    if (e->form == TD_SUM || e->form == TD_REAL_ADD || e->form == TD_REAL_SUB)
        return ADDS;
    if (e->form == TD_PRODUCT || e->form == TD_FLOOR_DIV || (e->form >= TD_REAL_MUL && e->form <= TD_REAL_MOD))
        return MULTIPLIES;
    return e->form == TD_REAL_POW ? RAISES : WHOLE;
}

/* NOLINTBEGIN(misc-no-recursion): at most DEEPEST deep */
static void put_dim(writer *w, td_dim dim, int outer, int depth);

static void put_operands(writer *w, const td_expression *e, const char *between, int binding, int depth)
{
    for (int i = 0; i < e->count; i++) {
        put(w, i > 0 ? between : "");
        put_dim(w, e->operands[i], binding, depth);
    }
}

static void put_product(writer *w, const td_expression *e, bool without_sign, int depth)
{
    if (e->number == -1)
        put(w, without_sign ? "" : "-");
    else if (e->number != 1)
        put_integer(w, "", e->number, without_sign, " * ");
    put_operands(w, e, " * ", MULTIPLIES, depth);
}

static void put_sum(writer *w, const td_expression *e, int depth)
{
    for (int i = 0; i < e->count; i++) {
        bool subtracted =
            i > 0 && td_has_form(e->operands[i], TD_PRODUCT) && td_expression_of(e->operands[i])->number < 0;
        put(w, i == 0 ? "" : subtracted ? " - " : " + ");
        if (subtracted)
            put_product(w, td_expression_of(e->operands[i]), true, depth);
        else
            put_dim(w, e->operands[i], ADDS, depth);
    }
    if (e->number != 0)
        put_integer(w, e->count == 0 ? "" : e->number < 0 ? " - " : " + ", e->number, e->count > 0, "");
}

static void put_expression(writer *w, const td_expression *e, int depth)
{
    static const char *const words[] = {[TD_FLOOR_DIV] = " // ",       [TD_MAX] = "max(",       [TD_MIN] = "min(",
                                        [TD_BROADCAST] = "broadcast(", [TD_WHOLE] = "integer(", [TD_REAL_ADD] = " + ",
                                        [TD_REAL_SUB] = " - ",         [TD_REAL_MUL] = " * ",   [TD_REAL_DIV] = " / ",
                                        [TD_REAL_FLOOR_DIV] = " // ",  [TD_REAL_MOD] = " % ",   [TD_REAL_POW] = " ^ "};
    if (e->form == TD_SYMBOL) {
        put(w, e->name);
    } else if (e->form == TD_REAL) {
        put_real(w, e->example.real);
    } else if (e->form == TD_SUM) {
        put_sum(w, e, depth);
    } else if (e->form == TD_PRODUCT) {
        put_product(w, e, false, depth);
    } else if (binding_of(e) == WHOLE) {
        put(w, words[e->form]);
        put_operands(w, e, ", ", ANY, depth);
        put(w, ")");
    } else {
        put_operands(w, e, words[e->form], binding_of(e), depth);
    }
}

static void put_dim(writer *w, td_dim dim, int outer, int depth)
{
    if (!td_is_symbolic(dim)) {
        bool bracketed = dim.bits < 0 && outer == RAISES;
        put_integer(w, bracketed ? "(" : "", dim.bits, false, bracketed ? ")" : "");
    } else if (depth == DEEPEST || is_full(w)) {
        put(w, "...");
    } else {
        bool bracketed = binding_of(td_expression_of(dim)) <= outer;
        put(w, bracketed ? "(" : "");
        put_expression(w, td_expression_of(dim), depth + 1);
        put(w, bracketed ? ")" : "");
    }
}
/* NOLINTEND(misc-no-recursion) */

td_text td_dim_text(td_dim dim)
{
    writer w = {0};
    put_dim(&w, dim, ANY, 0);
    return w.text;
}

td_text td_constraint_text(const td_constraint *c)
{
    static const char *const between[] = {" == ", " ~= ", " <= ", " < ", ", "};
    writer w = {0};
    put(&w, c->relation == TD_BROADCASTABLE ? "broadcastable(" : "");
    put_dim(&w, c->a, ANY, 0);
    put(&w, between[c->relation]);
    put_dim(&w, c->b, ANY, 0);
    put(&w, c->relation == TD_BROADCASTABLE ? ")" : "");
    return w.text;
}
