/* The clock, threads, memory, and what the runtime can say of itself. */
#include "module.h"
#include "take.h"

static tide_status clock_seconds(tl_call *c)
{
    lua_pushnumber(c->L, tide_clock());
    return tl_return(c, 1);
}

/* Leaves `*device` alone when none is named. */
static tide_status take_device(tl_call *c, tide_device *device)
{
    int index = tl_take_named(c, TL_OPTION_device);
    return index != 0 ? tl_read_device(c, index, device) : TIDE_OK;
}

static tide_status synchronize(tl_call *c)
{
    tide_device device = TIDE_EVERY_DEVICE;
    TD_TRY(take_device(c, &device));
    return tide_synchronize(c->ctx, device);
}

static tide_status set_num_threads(tl_call *c)
{
    int64_t count;
    TD_TRY(tl_take_integer(c, "the count", &count));
    return tide_set_num_threads(c->ctx, count);
}

static tide_status get_num_threads(tl_call *c)
{
    lua_pushinteger(c->L, tide_get_num_threads(c->ctx));
    return tl_return(c, 1);
}

static tide_status set_default_dtype(tl_call *c)
{
    tide_dtype dtype;
    TD_TRY(tl_read_dtype(c, tl_take(c), &dtype));
    return tide_set_default_dtype(c->ctx, dtype);
}

static tide_status get_default_dtype(tl_call *c)
{
    lua_pushstring(c->L, tide_dtype_name(tide_get_default_dtype(c->ctx)));
    return tl_return(c, 1);
}

static tide_status memory(tl_call *c)
{
    static const char *const names[] = {[TIDE_MEMORY_LIVE] = "live",
                                        [TIDE_MEMORY_PEAK] = "peak",
                                        [TIDE_MEMORY_CACHED] = "cached",
                                        [TIDE_MEMORY_LIMIT] = "limit",
                                        [TIDE_MEMORY_SYSTEM_ALLOCATIONS] = "system_allocations",
                                        [TIDE_MEMORY_TENSORS] = "tensors"};
    enum { COUNT = sizeof names / sizeof names[0] };
    tide_device device = TIDE_CPU;
    TD_TRY(take_device(c, &device));
    int64_t figures[COUNT]; /* all read at one moment, since filling the table may collect tensors */
    for (int figure = 0; figure < COUNT; figure++)
        figures[figure] = tide_memory(c->ctx, device, (tide_memory_figure)figure);
    lua_createtable(c->L, 0, COUNT);
    for (int figure = 0; figure < COUNT; figure++) {
        lua_pushinteger(c->L, figures[figure]);
        lua_setfield(c->L, -2, names[figure]);
    }
    return tl_return(c, 1);
}

static tide_status reset_peak(tl_call *c)
{
    tide_device device = TIDE_EVERY_DEVICE;
    TD_TRY(take_device(c, &device));
    tide_reset_peak(c->ctx, device);
    return TIDE_OK;
}

static tide_status empty_cache(tl_call *c)
{
    tide_device device = TIDE_EVERY_DEVICE;
    TD_TRY(take_device(c, &device));
    tl_collect_all(c->L, c->function->state);
    tide_empty_cache(c->ctx, device);
    return TIDE_OK;
}

static tide_status set_memory_limit(tl_call *c)
{
    double bytes;
    TD_TRY(tl_read_number(c, tl_take_optional(c), "the limit", &bytes));
    tide_device device = TIDE_CPU;
    TD_TRY(take_device(c, &device));
    if (!(bytes >= 0))
        return tl_mismatch(c, 1, "the limit", "0 bytes or more");
    return tide_set_memory_limit(c->ctx, device, bytes < 0x1p63 ? (int64_t)bytes : INT64_MAX);
}

static tide_status set_auto_collect(tl_call *c)
{
    return tl_read_boolean(c, tl_take(c), "the argument", &c->function->state->auto_collect);
}

static tide_status info(tl_call *c)
{
    lua_State *L = c->L;
    lua_newtable(L);
    tl_set_string(L, -1, "version", TIDE_VERSION);
    tl_set_string(L, -1, "lua", LUA_RELEASE);
    tl_set_string(L, -1, "isa", tide_isa(c->ctx));
    tl_set_string(L, -1, "default_dtype", tide_dtype_name(tide_get_default_dtype(c->ctx)));
    lua_pushinteger(L, tide_get_num_threads(c->ctx));
    lua_setfield(L, -2, "threads");
    lua_newtable(L);
    for (int position = 1; tide_available_isa(position); position++) {
        lua_pushstring(L, tide_available_isa(position));
        lua_rawseti(L, -2, position);
    }
    lua_setfield(L, -2, "isas");
    return tl_return(c, 1);
}

static tide_status cuda_is_available(tl_call *c)
{
    int count;
    bool available = tide_cuda_device_count(c->ctx, &count) == TIDE_OK;
    lua_pushboolean(c->L, available);
    if (!available)
        lua_pushstring(c->L, tide_error(c->ctx));
    return tl_return(c, available ? 1 : 2);
}

static tide_status cuda_device_count(tl_call *c)
{
    int count;
    lua_pushinteger(c->L, tide_cuda_device_count(c->ctx, &count) == TIDE_OK ? count : 0);
    return tl_return(c, 1);
}

static tide_status cuda_device_name(tl_call *c)
{
    int64_t ordinal = 0;
    TD_TRY(tl_take_optional_integer(c, "the ordinal", &ordinal));
    if (ordinal < 0 || ordinal >= INT32_MAX)
        return tl_mismatch(c, 1, "the ordinal", "that of a device, counted from 0 as CUDA does");
    TD_TRY(tide_open_device(c->ctx, TIDE_CUDA((int)ordinal)));
    lua_pushstring(c->L, tide_device_model(c->ctx, TIDE_CUDA((int)ordinal)));
    return tl_return(c, 1);
}

const tl_entry tl_settings_entries[] = {
    {"clock", clock_seconds, 0, .place = TL_MODULE},
    {"synchronize", synchronize, 1, .options = TL_WITH(device), .place = TL_MODULE},
    {"set_num_threads", set_num_threads, 1, .place = TL_MODULE},
    {"get_num_threads", get_num_threads, 0, .place = TL_MODULE},
    {"set_default_dtype", set_default_dtype, 1, .options = TL_EAGER, .place = TL_MODULE},
    {"get_default_dtype", get_default_dtype, 0, .place = TL_MODULE},
    {"memory", memory, 1, .options = TL_WITH(device), .place = TL_MODULE},
    {"reset_peak", reset_peak, 1, .options = TL_WITH(device), .place = TL_MODULE},
    {"empty_cache", empty_cache, 1, .options = TL_WITH(device), .place = TL_MODULE},
    {"set_memory_limit", set_memory_limit, 2, .options = TL_WITH(device), .place = TL_MODULE},
    {"set_auto_collect", set_auto_collect, 1, .place = TL_MODULE},
    {"info", info, 0, .place = TL_MODULE},
    {"is_available", cuda_is_available, 0, .place = TL_CUDA},
    {"device_count", cuda_device_count, 0, .place = TL_CUDA},
    {"device_name", cuda_device_name, 1, .place = TL_CUDA},
    {0},
};
