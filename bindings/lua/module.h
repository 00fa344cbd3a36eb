/* What each family of functions gives to the module. */
#ifndef TL_MODULE_H
#define TL_MODULE_H

#include "call.h"
#include "suggest.h"

/* The tables being filled, by stack index. */
typedef struct tl_module {
    lua_State *L;
    tl_state *state;
    int functions, methods, metatable, cuda, linalg;
} tl_module;

/* Puts a function where its entry says, under `key`. It stays valid for as long as the Lua state. */
tl_function *tl_add(const tl_module *m, const char *key, const tl_entry *entry);

/* Sets a field to a function that skips tl_dispatch. Its upvalues are the state and the tensors' metatable. */
void tl_set_raw_function(const tl_module *m, int table, const char *key, lua_CFunction function);
/* Pushes a metatable that no script can reach, whose finalizer is such a function. */
void tl_push_class(const tl_module *m, const char *name, lua_CFunction collect);
/* Puts a function in the table on top of the stack. */
void tl_add_to_class(const tl_module *m, const char *key, const tl_entry *entry);
/* Pops a table of methods into the metatable below it, with advice for a name that it lacks. */
void tl_set_methods(lua_State *L, const char *owner);
void tl_set_string(lua_State *L, int table, const char *key, const char *value);

/* Each ends with an entry that has no name. */
extern const tl_entry tl_access_entries[], tl_creation_entries[], tl_file_entries[], tl_join_entries[],
    tl_product_entries[], tl_linalg_entries[], tl_arrange_entries[], tl_gather_entries[], tl_order_entries[],
    tl_part_entries[], tl_random_entries[], tl_reduction_entries[], tl_settings_entries[], tl_view_entries[],
    tl_convolution_entries[], tl_wrap_entries[];

/* Adds a field to the table on top of the stack. */
void tl_add_distributed(const tl_module *m);

/* Pushes the module, making it with these options on the first call. */
void tl_open_module(lua_State *L, const tide_context_options *options);
/* Pushes the tables of a module that is open, so that functions can be added to the module and to tensors. */
tl_module tl_reopen_module(lua_State *L);

void tl_add_elementwise(const tl_module *m);
/* Adds an elementwise op's function, method and in-place form. */
void tl_add_op(const tl_module *m, const tide_op *op);
void tl_add_host_calls(const tl_module *m);
void tl_add_embedded(const tl_module *m);
/* Whether it is that of a part that is written in Lua, such as "nn". */
bool tl_is_module_name(const char *name);
void tl_add_generators(const tl_module *m);
void tl_add_gradients(const tl_module *m);
void tl_add_indexing(const tl_module *m);
void tl_add_lifetime(const tl_module *m);
void tl_add_printing(const tl_module *m);
void tl_add_symbolic(const tl_module *m);
void tl_add_compile(const tl_module *m);
void tl_add_infer(const tl_module *m);

void tl_consider_keys(lua_State *L, int names, tl_suggestion *suggestion);
/* Raises "there is no `sort` of that name", with the nearest that was considered. */
int tl_raise_suggestion(lua_State *L, const char *owner, const char *sort, const tl_suggestion *suggestion);
/* Raises for the string key at index 2 that the table at `names` lacks, suggesting the nearest that it has. */
int tl_raise_unknown(lua_State *L, const char *owner, const char *sort, int names);

#endif
