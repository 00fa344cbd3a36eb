/*
 * The map templates. A thread loads all its packs before it computes any, so that their delays overlap. A pack past
 * the end is loaded from the last place there is, and not stored, which keeps branches away from the loads.
 */
template <int COUNT> TD_SCALAR void compute_and_store(const Parameters &p, const Places<COUNT> &places, Elements *e)
{
    UNROLLED
    for (int j = 0; j < COUNT; j++)
        body(p, e[j]);
    store(p, places, e);
}

/* Finds this thread's `u`th pack, and says whether it exists. */
TD_SCALAR bool find_in_line(const Parameters &p, int u, Places<PACK> &places)
{
    const Index packs = (Index)p.header.count / PACK;
    const Index pack = ((Index)blockIdx.x * UNROLL + u) * TD_BLOCK_THREADS + threadIdx.x;
    const Index first = smaller(pack, packs - 1) * PACK;
    if constexpr (TEMPLATE == TD_MAP_FLAT) {
        UNROLLED
        for (int j = 0; j < PACK; j++)
            places.at[j] = locate<0, RANK>(p, Offsets(), first + j);
    } else {
        places = along_row<PACK>(p, locate<0, RANK>(p, Offsets(), first));
    }
    return pack < packs;
}

TD_SCALAR bool find_in_patch(const Parameters &p, int u, Places<PACK> &places)
{
    constexpr uint32_t WIDTH = TD_PATCH_WIDTH(PACK), HEIGHT = TD_WARP / WIDTH;
    constexpr int SECOND = RANK > 1 ? 1 : 0;
    const uint32_t lane = threadIdx.x % TD_WARP, warp = threadIdx.x / TD_WARP;
    Index block = blockIdx.x;
    const Index column = (((divide(block, p.axes[0]) * UNROLL + u) * 2 + warp % 2) * WIDTH + lane % WIDTH) * PACK;
    const Index row = (divide(block, p.axes[SECOND]) * 4 + warp / 2) * HEIGHT + lane / WIDTH;
    const Index columns = (Index)p.header.length, rows = (Index)p.header.span;
    const Offsets corner = step_along(p, locate<2, RANK>(p, Offsets(), block), SECOND, smaller(row, rows - 1));
    places = along_row<PACK>(p, step_along(p, corner, 0, smaller(column, columns - PACK)));
    return column < columns && row < rows;
}

extern "C" __global__ void KERNEL_BOUNDS tide_kernel(const Parameters p)
{
    const Index count = (Index)p.header.count;
    if (TEMPLATE != TD_MAP_FLAT || count >= PACK) {
        Places<PACK> places[UNROLL];
        Elements e[UNROLL][PACK];
        bool exists[UNROLL];
        UNROLLED
        for (int u = 0; u < UNROLL; u++) {
            exists[u] = TEMPLATE == TD_MAP_PATCHES ? find_in_patch(p, u, places[u]) : find_in_line(p, u, places[u]);
            load(p, places[u], e[u]);
        }
        UNROLLED
        for (int u = 0; u < UNROLL; u++)
            if (exists[u])
                compute_and_store(p, places[u], e[u]);
    }
    if constexpr (TEMPLATE == TD_MAP_FLAT) {
        if (blockIdx.x == 0 && threadIdx.x < count % PACK) {
            const Places<1> place = {{locate<0, RANK>(p, Offsets(), count - 1 - threadIdx.x)}};
            Elements e;
            load(p, place, &e);
            compute_and_store(p, place, &e);
        }
    }
}
