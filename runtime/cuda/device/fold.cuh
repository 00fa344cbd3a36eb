/*
 * The fold templates. The threads that share a result are its lanes. Each folds every so many steps of its block's
 * chunk, and the lanes are then merged in a fixed order: no atomics, so the bits are the same on every run. With
 * several chunks the states go to memory, and a second launch of the same kernel merges them in the same way.
 */
constexpr bool ACROSS = TEMPLATE == TD_ACROSS;
constexpr int RESULTS = ACROSS ? 1 : PACK; /* of one thread */
constexpr int FIRST_KEPT = ACROSS ? INNER_RANK : 0, END_KEPT = ACROSS ? RANK : INNER_RANK;
constexpr int FIRST_FOLDED = ACROSS ? 0 : INNER_RANK, END_FOLDED = ACROSS ? INNER_RANK : RANK;

#define START(n) state.fold##n.start();
#define SETTLE(n) state.fold##n.settle();
#define MERGE(n) state.fold##n.merge(other.fold##n);

TD_SCALAR void merge(State &state, const State &other)
{
    FOLDS(MERGE)
}

/* A step is a pack along the folded axes when folding across, and one row when folding down. */
TD_SCALAR void fold_chunk(const Parameters &p, Offsets origin, Index lane, Index lanes, State *states)
{
    constexpr Index STEP = ACROSS ? PACK : 1;
    const Index length = (Index)p.header.length, first = blockIdx.y * (Index)p.header.span;
    const Index end = smaller(first + (Index)p.header.span, length / STEP);
    Index round = 1;
    for (Index step = first + lane; step < end; step += UNROLL * lanes, round++) {
        Elements e[UNROLL][PACK];
        UNROLLED
        for (int u = 0; u < UNROLL; u++) {
            const Index position = smaller(step + u * lanes, end - 1) * STEP;
            load(p, along_row<PACK>(p, locate<FIRST_FOLDED, END_FOLDED>(p, origin, position)), e[u]);
        }
        UNROLLED
        for (int u = 0; u < UNROLL; u++) {
            if (step + u * lanes >= end)
                continue;
            UNROLLED
            for (int j = 0; j < PACK; j++)
                body(p, e[u][j], states[ACROSS ? 0 : j], (step + u * lanes) * STEP + (ACROSS ? j : 0));
            store(p, along_row<PACK>(p, locate<FIRST_FOLDED, END_FOLDED>(p, origin, (step + u * lanes) * STEP)), e[u]);
        }
        if (round > 1 && (round & (round - 1)) == 0) {
            UNROLLED
            for (int j = 0; j < RESULTS; j++) {
                State &state = states[j];
                FOLDS(SETTLE)
            }
        }
    }
    if constexpr (STEP > 1 && INNER_RANK == 1) {
        for (Index position = end * STEP + lane; blockIdx.y + 1 == gridDim.y && position < length; position += lanes) {
            Elements e;
            const Places<1> place = along_row<1>(p, step_along(p, origin, 0, position));
            load(p, place, &e);
            body(p, e, states[0], position);
            store(p, place, &e);
        }
    }
}

/* Laid out so that the second pass reads neighbouring states from neighbouring threads. */
TD_SCALAR State &partial(const Parameters &p, Index result, Index chunk)
{
    State *partials = (State *)p.header.partials;
    return partials[ACROSS ? result * (Index)p.header.chunks + chunk : chunk * (Index)p.header.count + result];
}

TD_SCALAR State shuffle_down(const State &state, uint32_t distance)
{
    uint64_t words[sizeof(State) / 8];
    memcpy(words, &state, sizeof state);
    UNROLLED
    for (uint32_t i = 0; i < sizeof(State) / 8; i++)
        words[i] = __shfl_down_sync(0xffffffffu, words[i], distance);
    State other;
    memcpy(&other, words, sizeof other);
    return other;
}

/*
 * Lanes are `gap` threads apart, within `reach` threads. Every thread takes part; only lane 0's result means anything.
 * They merge in pairs, as a merge of moments divides, and a chain of those would take longer than a short fold does.
 */
TD_SCALAR void merge_lanes(State &state, uint32_t gap, uint32_t reach)
{
    __shared__ State waiting[TD_BLOCK_THREADS];
    for (; gap < reach && gap < TD_WARP; gap *= 2)
        merge(state, shuffle_down(state, gap));
    for (const uint32_t first_gap = gap; gap < reach; gap *= 2) {
        waiting[threadIdx.x] = state;
        __syncthreads();
        if ((threadIdx.x & (2 * gap - first_gap)) == 0)
            merge(state, waiting[threadIdx.x + gap]);
        __syncthreads();
    }
}

extern "C" __global__ void KERNEL_BOUNDS tide_kernel(const Parameters p)
{
    const uint32_t bits = (uint32_t)p.header.inner_bits, inners = 1u << bits, outers = TD_BLOCK_THREADS >> bits;
    const uint32_t inner = threadIdx.x & (inners - 1), outer = threadIdx.x >> bits;
    const uint32_t lane = ACROSS ? inner : outer, lanes = ACROSS ? inners : outers;
    const Index result = ACROSS ? (Index)blockIdx.x * outers + outer : ((Index)blockIdx.x * inners + inner) * PACK;
    const bool exists = result < (Index)p.header.count;
    const Offsets origin = locate<FIRST_KEPT, END_KEPT>(p, Offsets(), exists ? result : 0);

    State states[RESULTS];
    UNROLLED
    for (int j = 0; j < RESULTS; j++) {
        State &state = states[j];
        state = State();
        FOLDS(START)
    }
    if (exists && !p.header.merging)
        fold_chunk(p, origin, lane, lanes, states);
    for (Index chunk = lane; exists && p.header.merging && chunk < (Index)p.header.chunks; chunk += lanes) {
        UNROLLED
        for (int j = 0; j < RESULTS; j++)
            merge(states[j], partial(p, result + j, chunk));
    }
    UNROLLED
    for (int j = 0; j < RESULTS; j++)
        merge_lanes(states[j], ACROSS ? 1 : inners, ACROSS ? inners : (uint32_t)TD_BLOCK_THREADS);
    if (!exists || lane != 0)
        return;
    UNROLLED
    for (int j = 0; j < RESULTS; j++) {
        if (p.header.chunks > 1 && !p.header.merging)
            partial(p, result + j, blockIdx.y) = states[j];
        else
            finish(p, step_along(p, origin, 0, j), states[j]);
    }
}
