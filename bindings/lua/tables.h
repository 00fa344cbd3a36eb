/* Copying nested tables, with something else in place of some values. */
#ifndef TL_TABLES_H
#define TL_TABLES_H

#include "compat.h"

enum { TL_DEEPEST_TABLE = 64 };

/* The first field of whatever `replace` needs. */
typedef struct tl_copier {
    lua_State *L;
    const char *name;                                /* for errors */
    bool (*replace)(struct tl_copier *c, int index); /* pushes what takes a value's place, or says that it stays */
    int weight;                                      /* of what has been copied so far */
} tl_copier;

void tl_push_copy(tl_copier *c, int index);
/* For a walk of another kind: counts a value, makes room on the stack, and raises past the limits. */
void tl_weigh(tl_copier *c, int index, int depth);

/* As lua_rawequal(), but NaN is the same as NaN, and 1 is not the same as 1.0. */
bool tl_is_same(lua_State *L, int a, int b);
/* Pops a metatable, and gives it to the copy of a table. Raises if it has a finalizer, which would then run for both.
 */
void tl_borrow_metatable(lua_State *L, int table, const char *name);

#endif
