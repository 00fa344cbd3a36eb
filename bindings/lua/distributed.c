/* What tide/distributed.lua needs from C: world.h, with ranks that count from 1 and tensors as buffers. */
#include <string.h>

#include "core/context.h"
#include "core/layout.h"
#include "core/system.h"
#include "module.h"
#include "take.h"
#include "world.h"

static tide_status join(tl_call *c)
{
    const char *cores;
    tl_world world;
    TD_TRY(tl_read_string(c, tl_take(c), "the cores", &cores));
    TD_TRY(tl_join_world(c->ctx, cores, &world));
    /* A count that the script has chosen stays. */
    if (world.sharers > 1 && tide_get_num_threads(c->ctx) == td_system_cores())
        TD_TRY(tide_set_num_threads(c->ctx, td_max(1, tide_get_num_threads(c->ctx) / world.sharers)));
    lua_pushinteger(c->L, world.rank + 1);
    lua_pushinteger(c->L, world.size);
    lua_pushinteger(c->L, world.local_rank + 1);
    return tl_return(c, 3);
}

static tide_status push_proposals(tl_call *c, const char *own, size_t longest)
{
    size_t size = (size_t)tl_world_size(), width = longest + 1;
    char *rows = lua_newuserdatauv(c->L, size * width, 0);
    for (size_t rank = 0; rank < size; rank++)
        strncpy(rows + rank * width, own, width);
    TD_TRY(tl_gather_rows(c->ctx, rows, width));
    lua_newtable(c->L);
    for (int rank = 0; rank < (int)size; rank++) {
        lua_pushstring(c->L, rows + (size_t)rank * width);
        lua_rawseti(c->L, -2, rank + 1);
    }
    return tl_return(c, 1);
}

/* Gives nothing if the ranks agree; or else the number of one that has finished, or a list of what each proposes. */
static tide_status start(tl_call *c)
{
    const char *proposal;
    tl_verdict verdict;
    TD_TRY(tl_read_string(c, tl_take(c), "the proposal", &proposal));
    TD_TRY(tl_start_collective(c->ctx, proposal, strlen(proposal), &verdict));
    if (verdict.finished >= 0) {
        lua_pushinteger(c->L, verdict.finished + 1);
        return tl_return(c, 1);
    }
    return verdict.is_unanimous ? TIDE_OK : push_proposals(c, proposal, (size_t)verdict.longest);
}

static tide_status finish(tl_call *c)
{
    (void)c;
    tl_end_collective();
    return TIDE_OK;
}

static tide_status why_unwritable(tl_call *c)
{
    const tide_tensor *x;
    TD_TRY(tl_take_destination(c, &x));
    if (td_require_writable(c->ctx, x) == TIDE_OK)
        return TIDE_OK;
    lua_pushstring(c->L, tide_error(c->ctx));
    return tl_return(c, 1);
}

typedef struct buffer {
    void *bytes;
    size_t row_length;
} buffer;

static tide_status take_buffer(tl_call *c, int rows, buffer *b)
{
    const tide_tensor *x;
    TD_TRY(tl_take_destination(c, &x));
    if (tide_device_of(x) != TIDE_CPU || !tide_is_contiguous(x) || tide_numel(x) % rows != 0)
        return tl_refuse(c, "a buffer is contiguous, on the CPU, and has a row for each rank");
    *b = (buffer){tide_data(x), (size_t)(tide_numel(x) / rows) * tide_dtype_size(tide_dtype_of(x))};
    return td_require_writable(c->ctx, x);
}

static tide_status broadcast(tl_call *c)
{
    buffer b = {0};
    int64_t source;
    TD_TRY(take_buffer(c, 1, &b));
    TD_TRY(tl_take_integer(c, "the source", &source));
    if (source < 1 || source > tl_world_size())
        return tl_refuse(c, "the source is no rank");
    return tl_broadcast_bytes(c->ctx, b.bytes, b.row_length, (int)source - 1);
}

static tide_status gather(tl_call *c)
{
    buffer rows = {0};
    TD_TRY(take_buffer(c, tl_world_size(), &rows));
    return tl_gather_rows(c->ctx, rows.bytes, rows.row_length);
}

static tide_status deal(tl_call *c)
{
    buffer rows = {0}, dealt = {0};
    TD_TRY(take_buffer(c, tl_world_size(), &rows));
    TD_TRY(take_buffer(c, tl_world_size(), &dealt));
    if (rows.row_length != dealt.row_length)
        return tl_refuse(c, "the buffers differ in size");
    return tl_deal_rows(c->ctx, rows.bytes, dealt.bytes, rows.row_length);
}

void tl_add_distributed(const tl_module *m)
{
    static const tl_entry entries[] = {
        {"join", join, .most = 1},
        {"start", start, .most = 1},
        {"finish", finish, .most = 0},
        {"why_unwritable", why_unwritable, .most = 1},
        {"broadcast", broadcast, .most = 2, .options = TL_EAGER},
        {"gather", gather, .most = 1, .options = TL_EAGER},
        {"deal", deal, .most = 2, .options = TL_EAGER},
    };
    if (m->state->ctx->heap->host.sandbox)
        return;
    lua_createtable(m->L, 0, TD_COUNT(entries));
    for (int i = 0; i < TD_COUNT(entries); i++) {
        tl_entry entry = entries[i];
        entry.name = "tide.distributed"; /* as errors give it */
        tl_add_to_class(m, entries[i].name, &entry);
    }
    lua_setfield(m->L, -2, "world");
}
