/* How tensors and compiled functions become text. */
#ifndef TL_PRINT_H
#define TL_PRINT_H

#include "module.h"

enum { TL_PRECISION, TL_THRESHOLD, TL_EDGE_ITEMS, TL_LINE_WIDTH, TL_PRINT_NUMBERS };

typedef struct tl_print_options {
    int64_t numbers[TL_PRINT_NUMBERS];
    bool has_sci_mode, sci_mode; /* without one, the values decide */
} tl_print_options;

/* Those of this Lua state. It allocates nothing. */
tl_print_options *tl_print_options_of(lua_State *L);
void tl_add_print_options(const tl_module *m);

/* Reads like "compiled function (sim.lua:12)". */
td_text tl_describe_compiled(lua_State *L, int index);

#endif
