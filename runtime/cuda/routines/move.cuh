/* Gathers and scatters. A bad index is reported and never used. */
#include "cuda/device/group.cuh"
#include "cuda/routines/move.h"

typedef td_move_parameters Parameters;
constexpr int RANK = SETTINGS[0], PACK = SETTINGS[1]; /* a copy takes this many elements as one */
constexpr bool WIDE = SETTINGS[2], UPDATES = SETTINGS[3];

template <int BYTES> struct Unsigned {
    typedef uint32_t Type;
};
template <> struct Unsigned<8> {
    typedef uint64_t Type;
};
typedef Unsigned<WIDE ? 8 : 4>::Type Index;
typedef Run<T, PACK> Element;

struct Point {
    int64_t table, index, other, claim, turn;
    bool good;
};

TD_SCALAR Point locate(const Parameters &p, Index rest)
{
    Point at = Point();
    UNROLLED
    for (int axis = 0; axis < RANK; axis++) {
        const int64_t step = (int64_t)(axis + 1 < RANK ? divide(rest, p.axes[axis].divider) : rest);
        at.table += step * p.axes[axis].table;
        at.index += step * p.axes[axis].index;
        at.other += step * p.axes[axis].other;
        at.claim += step * p.axes[axis].claim;
        at.turn += step * p.axes[axis].turn;
    }
    return at;
}

TD_SCALAR void follow(const Parameters &p, Point &at, int64_t index)
{
    uint64_t position = (uint64_t)index + (index >= 0 ? ~0ull : p.wraps ? p.limit : 0);
    td_bad_index *report = (td_bad_index *)p.report;
    if (at.good && position >= p.limit && (report->launch == 0 || report->launch == p.launch))
        *report = {p.launch, index, (int64_t)p.limit, (int64_t)p.wraps};
    at.good &= position < p.limit;
    at.claim += position;
    for (uint32_t part = 0; part + 1 < p.part_count && at.good; position /= p.parts[part++].size)
        at.table += position % p.parts[part].size * p.parts[part].stride;
    at.table += position * p.parts[p.part_count - 1].stride;
}

template <typename Type> TD_SCALAR void update(const Parameters &p, Type *target, Type value)
{
    typedef typename Unsigned<sizeof(Type)>::Type Word;
    constexpr bool IS_FLOAT = DTYPE >= dtype_float32;
    if (p.pass == TD_PASS_ADD) {
        if constexpr (IS_FLOAT)
            atomicAdd(target, value);
        else
            atomicAdd((Word *)target, (Word)value);
        return;
    }
    for (Word seen = *(Word *)target, before = ~seen, after; seen != before;) {
        Type old;
        memcpy(&old, &seen, sizeof old);
        const bool replaces = (p.pass == TD_PASS_LARGER ? value > old : value < old) || value != value;
        const Type product = IS_FLOAT ? old * value : (Type)(seen * (Word)value);
        const Type made = p.pass == TD_PASS_MULTIPLY ? product : replaces ? value : old;
        memcpy(&after, &made, sizeof after);
        before = seen;
        seen = after == before ? before : atomicCAS((Word *)target, before, after);
    }
}

template <bool UPDATING> TD_SCALAR void write_out(const Parameters &p, const Point &at, const Element &value)
{
    uint64_t *claim = (uint64_t *)p.claims + at.claim;
    if constexpr (UPDATING)
        update(p, (T *)p.table + at.table, value.at[UPDATING - 1]);
    else if (p.pass == TD_PASS_GATHER)
        ((Element *)p.other)[at.other] = value;
    else if (p.pass == TD_PASS_CLEAR)
        *claim = 0;
    else if (p.pass == TD_PASS_CLAIM)
        atomicMax(claim, (uint64_t)at.turn);
    else if (p.pass == TD_PASS_PUT && (!p.claims || *claim == (uint64_t)at.turn))
        ((Element *)p.table)[at.table] = value;
}

/* Each step is taken for all of a thread's points before the next, so that their waits for memory overlap. */
extern "C" __global__ void __launch_bounds__(TD_BLOCK_THREADS) tide_kernel(const Parameters p)
{
    Point at[TD_MOVE_UNROLL];
    int64_t indices[TD_MOVE_UNROLL];
    Element values[TD_MOVE_UNROLL] = {};
    UNROLLED
    for (int u = 0; u < TD_MOVE_UNROLL; u++) {
        const Index point = ((Index)blockIdx.x * TD_MOVE_UNROLL + u) * TD_BLOCK_THREADS + threadIdx.x;
        at[u] = locate(p, point < (Index)p.count ? point : 0);
        at[u].good = point < (Index)p.count;
        indices[u] = p.narrow_index ? ((const int32_t *)p.index)[at[u].index] : ((const int64_t *)p.index)[at[u].index];
    }
    UNROLLED
    for (int u = 0; u < TD_MOVE_UNROLL; u++)
        follow(p, at[u], indices[u]);
    UNROLLED
    for (int u = 0; u < TD_MOVE_UNROLL; u++)
        if (at[u].good && p.pass >= TD_PASS_GATHER)
            values[u] = *(p.pass == TD_PASS_GATHER ? (const Element *)p.table + at[u].table
                                                   : (const Element *)p.other + at[u].other);
    UNROLLED
    for (int u = 0; u < TD_MOVE_UNROLL; u++) {
        if (at[u].good)
            write_out<UPDATES>(p, at[u], values[u]);
        else if (p.pass == TD_PASS_GATHER &&
                 ((Index)blockIdx.x * TD_MOVE_UNROLL + u) * TD_BLOCK_THREADS + threadIdx.x < (Index)p.count)
            ((Element *)p.other)[at[u].other] = Element(); /* even an unset bool must be 0 or 1 */
    }
}
