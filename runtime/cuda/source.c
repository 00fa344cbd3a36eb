/*
 * A kernel's source is the prelude (device/types.cuh and the headers shared with the CPU), the signature's settings,
 * device/common.cuh, the stage's program as a few functions, and the template that calls them.
 */
#include "cuda/source.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/context.h"
#include "core/writer.h"
#include "cuda/embedded.h"

static const char *const TYPES[TD_DTYPES] = {
    [TIDE_BOOL] = "uint8_t",  [TIDE_UINT8] = "uint8_t", [TIDE_INT8] = "int8_t",      [TIDE_INT16] = "int16_t",
    [TIDE_INT32] = "int32_t", [TIDE_INT64] = "int64_t", [TIDE_FLOAT16] = "uint16_t", [TIDE_BFLOAT16] = "uint16_t",
    [TIDE_FLOAT32] = "float", [TIDE_FLOAT64] = "double"};

static const char *const EXPRESSIONS[TD_OP_COUNT][2] = {
#define OP(name, arity, rule, integers, floats, form) {#integers, #floats},
#include "kernel/ops.def"
#undef OP
};

static const struct {
    const char *start, *contribution, *merged;
} FOLDS
[TD_FOLD_COUNT] = {
#define FOLD(name, state, start, contribution, merged) {#start, #contribution, #merged},
#include "kernel/folds.def"
#undef FOLD
};

typedef struct printer {
    td_writer *out;
    const td_signature *s;
    const td_host_op *host_ops;
} printer;

static const tide_op *op_of(const printer *p, const struct td_line *line)
{
    const td_host_op *host = p->host_ops;
    while (host && host->op.id != line->what)
        host = host->older;
    return host ? &host->op : &td_ops[line->what];
}

#define put(p, ...) td_print((p)->out, __VA_ARGS__)

static tide_dtype dtype_of(const printer *p, int value)
{
    return (tide_dtype)p->s->lines[value].dtype;
}

/* The lowest or highest value of a dtype, exactly. */
static td_text extreme(tide_dtype dtype, bool highest)
{
    td_text text;
    bool from_zero = dtype == TIDE_BOOL || dtype == TIDE_UINT8;
    if (td_is_float(dtype))
        (void)snprintf(text.chars, sizeof text.chars, "(%sINFINITY)", highest ? "" : "-");
    else
        (void)snprintf(text.chars, sizeof text.chars, highest ? "%" PRId64 "LL" : "(-%" PRId64 "LL - 1)",
                       tide_dtype_largest(dtype).integer);
    return from_zero && !highest ? (td_text){"0"} : text;
}

/* ---- Instructions ---- */

/* An op becomes a function, within which the names that ops.def promises are defined. */
static void put_op(const printer *p, int value)
{
    const struct td_line *line = &p->s->lines[value];
    const tide_op *op = op_of(p, line);
    tide_dtype dtype = dtype_of(p, line->arguments[td_typing_operand(op->rule)]);
    put(p, "#define F(name) name%s\n#define T %s\n#define U %s\n#define ONES %s\n", dtype == TIDE_FLOAT32 ? "##f" : "",
        TYPES[dtype], dtype == TIDE_INT64 ? "uint64_t" : "uint32_t", dtype == TIDE_BOOL ? "1" : "(T)-1");
    put(p, "TD_SCALAR %s %s_%d(", TYPES[line->dtype], op->name, value);
    for (int i = 0; i < op->arity; i++)
        put(p, "%s%s %c", i > 0 ? ", " : "", TYPES[dtype_of(p, line->arguments[i])], 'a' + i);
    put(p, ") { return (%s)(%s)%s; }\n#undef F\n#undef T\n#undef U\n#undef ONES\n", TYPES[line->dtype],
        td_as_host_op(op) ? td_as_host_op(op)->cuda : EXPRESSIONS[op->id][td_is_float(dtype)],
        dtype == TIDE_BOOL ? " != 0" : "");
}

static void put_cast(const printer *p, int x, tide_dtype to)
{
    tide_dtype from = dtype_of(p, x);
    if (td_is_half(from))
        put(p, "td_from_%s(v%d)", tide_dtype_name(from), x);
    else if (td_is_half(to))
        put(p, "td_to_%s(%s(v%d))", tide_dtype_name(to), from == TIDE_FLOAT64 ? "td_narrow_to_odd" : "", x);
    else if (to == TIDE_BOOL)
        put(p, "v%d != 0", x);
    else if (td_is_float(from) && !td_is_float(to))
        put(p, "(%s)TD_SATURATED(%s, v%d, %s, %s, %s)", TYPES[to], TYPES[from], x, extreme(to, false).chars,
            extreme(to, true).chars, to == TIDE_INT64 ? "int64_t" : "int32_t");
    else
        put(p, "(%s)v%d", TYPES[to], x);
}

/* A body's operands have been fetched into `e`. A finish reaches its own, at the offsets `at`. */
static void put_element(const printer *p, int value)
{
    const struct td_line *line = &p->s->lines[value];
    if (value < p->s->finish)
        put(p, "e.%s%d", line->code == TD_STORE ? "output" : "operand", line->what);
    else if (line->code == TD_INDEX)
        put(p, "at.of[%d]", line->what);
    else
        put(p, "((%s *)p.data[%d])[at.of[%d]]", TYPES[line->dtype], line->what, line->what);
}

static void put_value(const printer *p, int value)
{
    const struct td_line *line = &p->s->lines[value];
    if (line->code == TD_CONSTANT) {
        put(p, "constant<%s>(p, %d)", TYPES[line->dtype], line->what);
    } else if (line->code == TD_CAST) {
        put_cast(p, line->arguments[0], (tide_dtype)line->dtype);
    } else if (line->code == TD_RESULT) {
        put(p, "(%s)state.fold%d.result(%d)", TYPES[line->dtype], line->arguments[0], line->what);
    } else if (line->code == TD_APPLY) {
        put(p, "%s_%d(v%d", op_of(p, line)->name, value, line->arguments[0]);
        for (int i = 1; i < op_of(p, line)->arity; i++)
            put(p, ", v%d", line->arguments[i]);
        put(p, ")");
    } else {
        put_element(p, value);
    }
}

static void put_statements(const printer *p, int first, int end)
{
    put(p, "{\n");
    for (int value = first; value < end; value++) {
        const struct td_line *line = &p->s->lines[value];
        put(p, "    ");
        if (line->code == TD_FOLD) {
            put(p, "state.fold%d.add(v%d, position)", value, line->arguments[0]);
        } else if (line->code == TD_STORE) {
            put_element(p, value);
            put(p, " = v%d", line->arguments[0]);
        } else {
            put(p, "const %s v%d = ", TYPES[line->dtype], value);
            put_value(p, value);
        }
        put(p, ";\n");
    }
    put(p, "}\n");
}

/* ---- Declarations ---- */

static bool first_use_of_operand(const td_signature *s, int value)
{
    for (int earlier = 0; earlier < value; earlier++)
        if (s->lines[earlier].code <= TD_INDEX && s->lines[earlier].what == s->lines[value].what)
            return false;
    return true;
}

static void put_operands(const printer *p, const char *name, bool stores)
{
    static const char *const accesses[] = {"TD_PACKED", "TD_SAME", "TD_EACH", "TD_OFFSET"};
    put(p, "#define %s(X)", name);
    for (int value = 0; value < p->s->finish; value++) {
        const struct td_line *line = &p->s->lines[value];
        if (stores ? line->code == TD_STORE : line->code <= TD_INDEX && first_use_of_operand(p->s, value))
            put(p, " X(%d, %s, %s)", line->what, TYPES[line->dtype], accesses[p->s->access[line->what]]);
    }
    put(p, "\n");
}

static void put_settings(const printer *p)
{
    const td_signature *s = p->s;
    put(p, "typedef uint%d_t Index;\ntypedef int%d_t Offset;\n", s->wide ? 64 : 32, s->wide ? 64 : 32);
    put(p, "constexpr int TEMPLATE = %d, RANK = %d, PACK = %d, UNROLL = %d, OPERANDS = %d, CONSTANTS = %d;\n",
        s->template_id, s->rank, s->pack, s->unroll, s->operand_count, s->constant_count);
    put_operands(p, "INPUTS", false);
    put_operands(p, "OUTPUTS", true);
}

static void put_fold(const printer *p, int value)
{
    td_fold fold = (td_fold)p->s->lines[value].what;
    tide_dtype dtype = dtype_of(p, value);
    td_state state = td_fold_state(fold);
    put(p, "#define LOWEST %s\n#define HIGHEST %s\n", extreme(dtype, false).chars, extreme(dtype, true).chars);
    if (state == TD_STATE_MOMENTS)
        put(p, "typedef Moments Fold%d;\n", value);
    else if (state == TD_STATE_POSITION)
        put(p, "POSITION_FOLD(Fold%d, %s, %s, %s)\n", value, TYPES[dtype], FOLDS[fold].start, FOLDS[fold].merged);
    else
        put(p, "SIMPLE_FOLD(Fold%d, %s, %s, %s, (%s)%s)\n", value,
            state == TD_STATE_ELEMENT ? TYPES[dtype]
            : td_is_float(dtype)      ? "double"
                                      : "uint64_t",
            FOLDS[fold].start, FOLDS[fold].contribution, FOLDS[fold].merged,
            state == TD_STATE_ELEMENT ? " ? b : a" : "");
    put(p, "#undef LOWEST\n#undef HIGHEST\n");
}

static void put_folding(const printer *p)
{
    const td_signature *s = p->s;
    put(p, "%sconstexpr int INNER_RANK = %d;\n", EMBEDDED_STATES, s->inner_rank);
    for (int value = 0; value < s->finish; value++)
        if (s->lines[value].code == TD_FOLD)
            put_fold(p, value);
    put(p, "#define FOLDS(X)");
    for (int value = 0; value < s->finish; value++)
        if (s->lines[value].code == TD_FOLD)
            put(p, " X(%d)", value);
    put(p, "\nSTATE\nTD_SCALAR void body(const Parameters &p, Elements &e, State &state, Index position)\n");
    put_statements(p, 0, s->finish);
    put(p, "TD_SCALAR void finish(const Parameters &p, const Offsets &at, const State &state)\n");
    put_statements(p, s->finish, s->end);
    put(p, "%s", EMBEDDED_FOLD);
}

char *td_print_routine(td_heap *heap, const td_routine *routine)
{
    printer p = {&(td_writer){.heap = heap}, NULL, NULL};
    put(&p, "/* Tide %s */\n%s", TIDE_VERSION, EMBEDDED_PRELUDE);
    put(&p, "typedef %s T;\nenum {", TYPES[routine->dtype]);
    for (tide_dtype dtype = TIDE_BOOL; dtype <= TIDE_FLOAT64; dtype++)
        put(&p, " dtype_%s = %d,", tide_dtype_name(dtype), dtype);
    put(&p, " DTYPE = %d };\n[[maybe_unused]] constexpr int SETTINGS[] = {", routine->dtype);
    for (int i = 0; i < TD_ROUTINE_SETTINGS; i++)
        put(&p, "%d, ", routine->settings[i]);
    put(&p, "};\n");
    for (int i = 0; EMBEDDED_ROUTINES[i].name; i++)
        if (strcmp(EMBEDDED_ROUTINES[i].name, routine->name) == 0)
            put(&p, "%s", EMBEDDED_ROUTINES[i].source);
    return td_finish_writing(p.out);
}

char *td_print_source(const tide_context *ctx, const td_signature *s)
{
    printer p = {&(td_writer){.heap = ctx->heap}, s, ctx->host_ops};
    put(&p, "/* Tide %s */\n%s", TIDE_VERSION, EMBEDDED_PRELUDE);
    put_settings(&p);
    put(&p, "%s", EMBEDDED_COMMON);
    for (int value = 0; value < s->end; value++)
        if (s->lines[value].code == TD_APPLY)
            put_op(&p, value);
    if (s->finish < s->end) {
        put_folding(&p);
    } else {
        put(&p, "TD_SCALAR void body(const Parameters &p, Elements &e)\n");
        put_statements(&p, 0, s->end);
        put(&p, "%s", EMBEDDED_MAP);
    }
    return td_finish_writing(p.out);
}
