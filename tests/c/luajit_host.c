/* A host that links the binding against LuaJIT, as an engine would. */
#include <lauxlib.h>
#include <lua.h>
#include <luajit.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "tide_lua.h"

typedef struct heap {
    size_t bytes;
    long until_failure; /* allocations; negative for never */
} heap;

static void *allocate(void *data, void *block, size_t old_size, size_t size)
{
    heap *h = data;
    if (size > old_size && h->until_failure >= 0 && h->until_failure-- == 0)
        return NULL;
    h->bytes += size - old_size;
    if (size > 0)
        return realloc(block, size);
    free(block);
    return NULL;
}

static lua_State *open_lua(heap *h)
{
    *h = (heap){0, -1};
    lua_State *L = lua_newstate(allocate, h);
    if (L) {
        luaL_openlibs(L);
        tide_lua_preload(L);
    }
    return L;
}

static bool runs(lua_State *L, const char *source)
{
    bool good = luaL_dostring(L, source) == 0;
    if (!good)
        (void)printf("%s\n", lua_tostring(L, -1));
    lua_settop(L, 0);
    return good;
}

static void a_script_trains_a_layer_and_closing_frees_all(tide_context *unused)
{
    (void)unused;
    heap h;
    lua_State *L = open_lua(&h);
    CHECK(L);
    bool good = runs(L, "package.path, package.cpath = '', ''\n"
                        "local tide, nn = require 'tide', require 'tide.nn'\n"
                        "local layer, x = nn.Linear(1, 1), tide.linspace(-1, 1, 9):unsqueeze(2)\n"
                        "local optimizer = tide.optim.SGD(layer:parameters(), 0.3)\n"
                        "local step = tide.compile(function()\n"
                        "  optimizer:zero_grad()\n"
                        "  nn.functional.mse_loss(layer(x), 3 * x):backward()\n"
                        "  optimizer:step()\n"
                        "end)\n"
                        "for _ = 1, 200 do step() end\n"
                        "assert(math.abs(layer.weight:item() - 3) < 1e-4)");
    lua_close(L);
    CHECK(good && h.bytes == 0);
}

static void a_large_integer_is_refused_once_the_host_has_removed_the_ffi(tide_context *unused)
{
    (void)unused;
    heap h;
    lua_State *L = open_lua(&h);
    CHECK(L);
    bool good = runs(L, "local tide, large = require 'tide', 9007199254740993LL\n"
                        "package.loaded.ffi = nil\n"
                        "local ok, message = pcall(tide.tensor, large)\n"
                        "assert(not ok and message:find 'a cdata', message)");
    lua_close(L);
    CHECK(good);
}

static const char TOUR[] = "local tide = require 'tide'\n"
                           "function tour()\n"
                           "  local x = tide.tensor({ 9007199254740993LL, 2 }, { dtype = 'int64' })\n"
                           "  local double = tide.compile(function(y) return { y * 2, y:sym_size(1) } end)\n"
                           "  local kept = tide.scope(function() return double(x)[1]:split(1) end)\n"
                           "  return tostring(kept[1]:item()) .. tostring(tide.grad(tide.square)(3))\n"
                           "end\n"
                           "function is_clean()\n"
                           "  for _ = 1, 3 do collectgarbage() end\n"
                           "  assert(tide.memory().tensors == 0 and tide.is_grad_enabled() and not debug.gethook())\n"
                           "end";

static void each_of_luas_allocations_may_fail(tide_context *unused)
{
    (void)unused;
    heap h;
    lua_State *L = open_lua(&h);
    CHECK(L && runs(L, TOUR));
    luaJIT_setmode(L, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_OFF); /* whose allocations come at no fixed point */
    long failures = 0;
    for (bool has_failed = true; has_failed; failures++) {
        lua_getglobal(L, "tour");
        h.until_failure = failures;
        bool good = lua_pcall(L, 0, 1, 0) == 0;
        has_failed = h.until_failure < 0;
        h.until_failure = -1;
        CHECK(good ? strcmp(lua_tostring(L, -1), "18014398509481986LL6.0 (float32 [] cpu)") == 0 : has_failed);
        CHECK(lua_gc(L, LUA_GCISRUNNING, 0) && runs(L, "is_clean()"));
    }
    lua_close(L);
    CHECK(failures > 20); /* not h.bytes, since LuaJIT itself loses a few when it runs out */
}

int main(void)
{
    run_tests((const test[]){
        TEST(a_script_trains_a_layer_and_closing_frees_all),
        TEST(a_large_integer_is_refused_once_the_host_has_removed_the_ffi),
        TEST(each_of_luas_allocations_may_fail),
        {0},
    });
    return report_tests();
}
