/* Runs a stage that only maps. */
#include "core/float_mode.h"
#include "cpu/backend.h"
#include "cpu/program.h"

typedef struct mapping {
    td_plan plan;
    td_program program;
    int64_t tiles;
} mapping;

typedef struct job {
    const mapping *m;
    const td_kernel *kernel;
} job;

static void map_tiles(const void *argument, int64_t first, int64_t end, char *scratch)
{
    const job *j = argument;
    const mapping *m = j->m;
    td_axes all = td_all_axes(m->plan.nest.rank);
    td_frame frame;
    td_frame_start(&frame, &m->program, j->kernel, scratch);
    td_tile tile;
    td_tile_start(&tile, &m->plan, all);
    td_tile_seek(&tile, &m->plan, all, first);
    for (int64_t number = first; number < end; number++) {
        td_program_run(&m->program, &frame, &tile);
        td_tile_advance(&tile, &m->plan, all);
    }
    if (m->program.bypasses_cache)
        m->program.loops->copies->fence();
}

bool td_cpu_run_loop(tide_context *ctx, const tide_op *op, tide_dtype dtype, void *out, const void *const *in,
                     int64_t count)
{
    int64_t cost = td_dtype_bytes(dtype) * (op->arity + 1 + (op->costly ? TD_COSTLY : 1));
    if (count >= TD_PARALLEL_COST || count * cost >= TD_PARALLEL_COST || td_is_interrupted(ctx))
        return false;
    const void *padded[TIDE_MAX_ARITY] = {in[0], in[op->arity > 1], in[op->arity > 2 ? 2 : 0], in[op->arity - 1]};
    uint64_t host_mode = td_enter_float_mode();
    td_op_loop(((const td_cpu *)ctx->devices[TIDE_CPU])->loops, op->id, dtype)(out, padded, (size_t)count);
    td_leave_float_mode(host_mode);
    return true;
}

bool td_cpu_takes_halves(const tide_context *ctx, const tide_op *op)
{
    return op->id < TD_OP_COUNT && ((const td_cpu *)ctx->devices[TIDE_CPU])->loops->halves[op->id][0];
}

void td_cpu_fold_constant(const tide_context *ctx, const td_instruction *instructions, td_instruction *at)
{
    td_loop loop = td_loop_for(((const td_cpu *)ctx->devices[TIDE_CPU])->loops, instructions, at);
    uint64_t constants[TIDE_MAX_ARITY], value = 0;
    for (int a = 0; loop && a < TIDE_MAX_ARITY; a++) {
        constants[a] = instructions[at->arguments[a]].constant;
        loop = instructions[at->arguments[a]].code == TD_CONSTANT ? loop : NULL;
    }
    if (!loop)
        return;
    uint64_t host_mode = td_enter_float_mode();
    loop(&value, (const void *[]){&constants[0], &constants[1], &constants[2], &constants[3]}, 1);
    td_leave_float_mode(host_mode);
    *at = (td_instruction){.code = TD_CONSTANT, .dtype = at->dtype, .constant = value};
}

static void prepare(mapping *m, const td_cpu *cpu, const td_kernel *kernel, const td_stage *stage)
{
    td_plan_stage(kernel, stage, &m->plan);
    td_axes all = td_all_axes(m->plan.nest.rank);
    td_tile whole;
    td_tile_start(&whole, &m->plan, all);
    td_program_start(&m->program, &m->plan.nest, cpu->loops, stage->first, stage->end);
    td_program_prepare(&m->program, kernel, &whole);
    td_program_plan_traffic(&m->program, kernel, &whole, td_nest_count(&m->plan.nest, all), cpu->cache_bytes);
    m->tiles = td_tiles_along(&m->plan, all);
}

tide_status td_cpu_map(td_crew *crew, const td_kernel *kernel, const td_stage *stage)
{
    bool is_new;
    mapping local, *m = td_cpu_recall(crew, kernel, &local, sizeof local, &is_new);
    if (is_new)
        prepare(m, crew->cpu, kernel, stage);
    td_work work = {map_tiles, &(job){m, kernel}, m->tiles, m->program.cost * m->program.capacity,
                    m->program.register_bytes};
    return td_cpu_give(crew, &work);
}
