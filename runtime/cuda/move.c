/* Launching gathers and scatters, and collecting their reports of bad indices. */
#include "cuda/routines/move.h"
#include "cuda/library.h"

enum { PACK_BYTES = 16 };

static tide_status clear_report(td_gpu *gpu, tide_context *ctx)
{
    static const td_bad_index none = {0};
    return td_gpu_check(gpu, ctx, "clearing a report",
                        gpu->driver->cuMemcpyHtoDAsync(gpu->report, &none, sizeof none, gpu->stream));
}

static tide_status open_report(td_gpu *gpu, tide_context *ctx)
{
    td_address made;
    if (gpu->report)
        return TIDE_OK;
    TD_TRY(td_gpu_borrow(gpu, ctx, sizeof(td_bad_index), &made));
    gpu->report = made;
    tide_status status = clear_report(gpu, ctx);
    if (status != TIDE_OK) {
        td_gpu_give_back(gpu, made);
        gpu->report = 0;
    }
    return status;
}

tide_status td_gpu_read_report(td_gpu *gpu, tide_context *ctx)
{
    td_bad_index bad = {0};
    int result = gpu->driver->cuMemcpyDtoHAsync(&bad, gpu->report, sizeof bad, gpu->stream);
    TD_TRY(td_gpu_check(gpu, ctx, "its earlier work was awaited",
                        result ? result : gpu->driver->cuStreamSynchronize(gpu->stream)));
    if (bad.launch != 0)
        TD_TRY(clear_report(gpu, ctx));
    gpu->unread_moves = 0;
    return bad.launch == 0 ? TIDE_OK
                           : td_fail_index(ctx, "in an earlier call on the GPU, ", bad.index, bad.limit, bad.wraps);
}

/* The most neighbouring elements that every copy can take as one aligned piece. */
static int64_t pack_for(const td_moves *m)
{
    const td_move_axis *row = &m->axes[0];
    int64_t bytes = td_dtype_bytes(m->dtype), all = row->size | PACK_BYTES / bytes;
    if (m->how == TD_CHECK || m->how > TD_PUT || row->index != 0 || row->table != 1 || row->other != 1)
        return 1;
    all |= (int64_t)(((uintptr_t)m->table | (uintptr_t)m->other) % PACK_BYTES) / bytes;
    for (int axis = 1; axis < m->rank; axis++)
        all |= m->axes[axis].table | m->axes[axis].other;
    for (int part = 0; part < m->part_count; part++)
        all |= m->parts[part].stride;
    return all & -all;
}

/* A copy goes by bytes alone, so all dtypes of a size share a kernel, and so do all packs. */
static td_routine routine_for(const td_moves *m, int64_t pack, bool wide)
{
    static const tide_dtype by_size[] = {TIDE_UINT8, TIDE_INT16, TIDE_INT32, TIDE_INT64, TIDE_INT64};
    int bits = td_bits_for(pack * td_dtype_bytes(m->dtype));
    tide_dtype dtype = m->how > TD_PUT ? m->dtype : by_size[bits];
    return (td_routine){"move", (uint8_t)dtype, {(uint8_t)m->rank, bits == 4 ? 2 : 1, wide, m->how > TD_PUT}};
}

/* Gives how many claims a write needs, which is 0 if the order of its points cannot matter. */
static int64_t describe(const td_moves *m, int64_t pack, bool wide, td_move_parameters *p)
{
    *p = (td_move_parameters){(uintptr_t)m->table,
                              (uintptr_t)m->index,
                              (uintptr_t)m->other,
                              .limit = (uint64_t)m->limit,
                              .wraps = m->wraps,
                              .narrow_index = m->index_dtype == TIDE_INT32,
                              .part_count = (uint64_t)m->part_count};
    int64_t claims = m->limit, turns = 1;
    bool contested = false;
    for (int i = 0; i < m->rank; i++) {
        td_move_axis axis = m->axes[i];
        int64_t unit = i == 0 ? 1 : pack;
        bool collides = td_may_collide(&axis), claims_apart = !collides && axis.index != 0;
        p->axes[i].divider = td_divider_for(i == 0 ? axis.size / pack : axis.size, wide);
        p->axes[i].table = axis.table / unit;
        p->axes[i].index = axis.index;
        p->axes[i].other = axis.other / unit;
        p->axes[i].claim = claims_apart ? claims : 0;
        p->axes[i].turn = collides ? turns : 0;
        claims *= claims_apart ? axis.size : 1;
        turns *= collides ? axis.size : 1;
        contested |= collides && axis.other != 0;
    }
    for (int i = 0; i < m->part_count; i++) {
        p->parts[i].size = (uint64_t)m->parts[i].size;
        p->parts[i].stride = (uint64_t)(m->parts[i].stride / pack);
    }
    return m->how == TD_PUT && !m->distinct && contested ? claims : 0;
}

/* The passes that only claim visit each index once, not each element that it serves. */
static tide_status launch(td_gpu *gpu, tide_context *ctx, const td_routine *routine, td_move_parameters p,
                          enum td_move_pass pass)
{
    p.pass = pass;
    p.count = 1;
    for (int i = 0; i < routine->settings[0]; i++) {
        if (pass < TD_PASS_GATHER && p.axes[i].index == 0 && p.axes[i].table != 0)
            p.axes[i].divider = td_divider_for(1, routine->settings[2]);
        p.count *= p.axes[i].divider.size;
    }
    return td_gpu_run_routine(gpu, ctx, routine,
                              td_ceil_div((int64_t)p.count, (int64_t)TD_MOVE_UNROLL * TD_BLOCK_THREADS), &p);
}

static tide_status move(td_gpu *gpu, tide_context *ctx, const td_moves *m)
{
    TD_TRY(open_report(gpu, ctx));
    int64_t pack = pack_for(m);
    bool wide = td_count_moves(m) / pack > INT32_MAX;
    td_routine routine = routine_for(m, pack, wide);
    td_move_parameters p;
    int64_t claims = describe(m, pack, wide, &p);
    p.report = gpu->report;
    p.launch = ++gpu->unread_moves;
    if (claims == 0)
        return launch(gpu, ctx, &routine, p,
                      m->how == TD_CHECK ? TD_PASS_CHECK : TD_PASS_GATHER + (m->how - TD_GATHER));
    td_address block;
    TD_TRY(td_gpu_borrow(gpu, ctx, (size_t)claims * sizeof(uint64_t), &block));
    p.claims = block;
    tide_status status = launch(gpu, ctx, &routine, p, TD_PASS_CLEAR);
    status = status ? status : launch(gpu, ctx, &routine, p, TD_PASS_CLAIM);
    status = status ? status : launch(gpu, ctx, &routine, p, TD_PASS_PUT);
    td_gpu_give_back(gpu, block);
    return status;
}

tide_status td_gpu_move(td_backend *self, tide_context *ctx, const td_moves *moves)
{
    TD_TRY(td_gpu_enter((td_gpu *)self, ctx, "launching a kernel"));
    return td_gpu_leave_with((td_gpu *)self, move((td_gpu *)self, ctx, moves));
}
