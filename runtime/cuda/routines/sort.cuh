/*
 * A merge sort. The first pass sorts tiles in shared memory, several short rows to a tile; with setting 0, each later
 * one merges pairs of runs, a tile of the result to each block. An item is a key with its place, so no two are equal,
 * and the sort is stable. Only the start of a run that can reach the wanted part is kept.
 */
#include "cuda/routines/lines.h"
#include "kernel/keys.h"

typedef td_sort_parameters Parameters;
constexpr bool MERGES = SETTINGS[0], IS_FLOAT = DTYPE >= dtype_float32;
constexpr uint32_t RUN = TD_SORT_RUN, TILE = TD_SORT_TILE;

template <int BYTES> struct ItemOf;

template <> struct ItemOf<4> {
    typedef uint32_t Word;
    uint64_t both;

    static TD_SCALAR ItemOf make(Word bits, bool descending, uint64_t place)
    {
        return {(uint64_t)(td_key_32(bits, IS_FLOAT) ^ (descending ? ~0u : 0u)) << 32 | place};
    }
    static TD_SCALAR ItemOf last()
    {
        return {~0ull};
    }
    TD_SCALAR uint64_t place() const
    {
        return (uint32_t)both;
    }
    TD_SCALAR bool operator<(const ItemOf &other) const
    {
        return both < other.both;
    }
};

template <> struct __align__(16) ItemOf<8>
{
    typedef uint64_t Word;
    uint64_t key, where;

    static TD_SCALAR ItemOf make(Word bits, bool descending, uint64_t place)
    {
        return {td_key_64(bits, IS_FLOAT) ^ (descending ? ~0ull : 0ull), place};
    }
    static TD_SCALAR ItemOf last()
    {
        return {~0ull, ~0ull};
    }
    TD_SCALAR uint64_t place() const
    {
        return where;
    }
    TD_SCALAR bool operator<(const ItemOf &other) const
    {
        return key < other.key || (key == other.key && where < other.where);
    }
};

typedef ItemOf<sizeof(T)> Item;

/* A gap after each run keeps threads that write their runs out of each other's banks. */
struct Tile {
    Item items[TILE + TILE / RUN + 1];

    TD_SCALAR Item &operator[](uint32_t i)
    {
        return items[i + i / RUN];
    }
};

template <typename Number> TD_SCALAR Number smaller(Number a, Number b)
{
    return a < b ? a : b;
}

TD_SCALAR void sort_run(Item *run)
{
    UNROLLED
    for (uint32_t round = 0; round < RUN; round++) {
        UNROLLED
        for (uint32_t j = round % 2; j + 1 < RUN; j += 2) {
            const Item a = run[j], b = run[j + 1];
            run[j] = b < a ? b : a;
            run[j + 1] = b < a ? a : b;
        }
    }
}

/* The run that starts `rank` items into the merge of the tile's [a, b) and [b, end). */
TD_SCALAR void merge_run(Tile &tile, uint32_t a, uint32_t b, uint32_t end, uint32_t rank, Item *run)
{
    const uint32_t middle = b;
    uint32_t low = rank > end - b ? rank - (end - b) : 0, high = smaller(rank, b - a);
    while (low < high) {
        const uint32_t taken = (low + high) / 2;
        if (tile[a + taken] < tile[b + rank - 1 - taken])
            low = taken + 1;
        else
            high = taken;
    }
    a += low, b += rank - low;
    Item left = a < middle ? tile[a] : Item::last(), right = b < end ? tile[b] : Item::last();
    UNROLLED
    for (uint32_t j = 0; j < RUN; j++) {
        const bool from_right = right < left;
        run[j] = from_right ? right : left;
        const uint32_t next = from_right ? ++b : ++a;
        const Item item = next < (from_right ? end : middle) ? tile[next] : Item::last();
        left = from_right ? left : item;
        right = from_right ? item : right;
    }
}

TD_SCALAR void put_back(Tile &tile, const Item *run)
{
    __syncthreads();
    UNROLLED
    for (uint32_t j = 0; j < RUN; j++)
        tile[threadIdx.x * RUN + j] = run[j];
    __syncthreads();
}

TD_SCALAR void deliver(const Parameters &p, uint64_t row, uint64_t rank, Item item)
{
    if (row >= p.rows || rank >= p.length)
        return;
    if (p.to) {
        ((Item *)p.to)[row * p.length + rank] = item;
    } else if (rank - p.first < p.count) {
        ((T *)p.values)[row * p.count + rank - p.first] = ((const T *)p.in)[row * p.length + item.place()];
        ((int64_t *)p.places)[row * p.count + rank - p.first] = (int64_t)item.place() + 1;
    }
}

TD_SCALAR void sort_tile(const Parameters &p, Tile &tile, uint64_t row, uint64_t start)
{
    const uint32_t bits = (uint32_t)p.bits, within = (1u << bits) - 1, own = threadIdx.x * RUN;
    row *= TILE >> bits;
    UNROLLED
    for (uint32_t j = 0; j < RUN; j++) {
        const uint32_t i = j * TD_BLOCK_THREADS + threadIdx.x;
        const uint64_t its_row = row + (i >> bits), place = start + (i & within);
        tile[i] = its_row < p.rows && place < p.length
                      ? Item::make(((const Item::Word *)p.in)[its_row * p.length + place], p.descending, place)
                      : Item::last();
    }
    __syncthreads();
    Item run[RUN];
    UNROLLED
    for (uint32_t j = 0; j < RUN; j++)
        run[j] = tile[own + j];
    sort_run(run);
    put_back(tile, run);
    for (uint32_t size = RUN; size <= within; size *= 2) {
        const uint32_t a = own & ~(2 * size - 1);
        merge_run(tile, a, a + size, a + 2 * size, own - a, run);
        put_back(tile, run);
    }
    UNROLLED
    for (uint32_t j = 0; j < RUN; j++) {
        const uint32_t i = j * TD_BLOCK_THREADS + threadIdx.x;
        deliver(p, row + (i >> bits), start + (i & within), tile[i]);
    }
}

/* How many of the first `rank` merged items come from `a`. The threads of a warp probe 32 places at a time. */
TD_SCALAR uint64_t split(const Item *a, uint64_t a_count, const Item *b, uint64_t b_count, uint64_t rank)
{
    uint64_t low = rank > b_count ? rank - b_count : 0, high = smaller(rank, a_count);
    while (low < high) {
        const uint64_t step = (high - low + TD_WARP - 1) / TD_WARP, taken = low + threadIdx.x % TD_WARP * step;
        const uint32_t passed = __popc(__ballot_sync(0xffffffffu, taken < high && a[taken] < b[rank - 1 - taken]));
        high = smaller(high, low + passed * step);
        low = passed > 0 ? low + (passed - 1) * step + 1 : low;
    }
    return low;
}

TD_SCALAR void merge_tile(const Parameters &p, Tile &tile, uint64_t row, uint64_t start)
{
    __shared__ uint64_t splits[2];
    const uint64_t size = 1ull << p.bits, pair = start & ~(2 * size - 1), rank = start - pair;
    const uint64_t wanted = p.first + p.count, kept = smaller(size, wanted);
    const uint64_t a_count = smaller(kept, p.length - pair),
                   b_count = pair + size < p.length ? smaller(kept, p.length - pair - size) : 0;
    if (rank >= wanted)
        return;
    const Item *a = (const Item *)p.from + row * p.length + pair, *b = a + size;
    const uint32_t count = (uint32_t)smaller<uint64_t>(TILE, a_count + b_count - rank), warp = threadIdx.x / TD_WARP;
    if (warp < 2) {
        const uint64_t taken = split(a, a_count, b, b_count, rank + warp * count);
        if (threadIdx.x % TD_WARP == 0)
            splits[warp] = taken;
    }
    __syncthreads();
    const uint32_t from_a = (uint32_t)(splits[1] - splits[0]);
    a += splits[0], b += rank - splits[0];
    Item run[RUN];
    UNROLLED
    for (uint32_t j = 0; j < RUN; j++) {
        const uint32_t i = smaller(j * TD_BLOCK_THREADS + threadIdx.x, count - 1);
        run[j] = *(i < from_a ? a + i : b + (i - from_a));
    }
    UNROLLED
    for (uint32_t j = 0; j < RUN; j++)
        tile[j * TD_BLOCK_THREADS + threadIdx.x] = run[j];
    __syncthreads();
    merge_run(tile, 0, from_a, count, smaller(threadIdx.x * RUN, count), run);
    put_back(tile, run);
    UNROLLED
    for (uint32_t j = 0; j < RUN; j++) {
        const uint32_t i = j * TD_BLOCK_THREADS + threadIdx.x;
        if (i < count)
            deliver(p, row, start + i, tile[i]);
    }
}

extern "C" __global__ void __launch_bounds__(TD_BLOCK_THREADS) tide_kernel(const Parameters p)
{
    __shared__ Tile tile;
    const uint64_t row = blockIdx.x / (uint32_t)p.tiles, start = (uint64_t)(blockIdx.x % (uint32_t)p.tiles) * TILE;
    if constexpr (MERGES)
        merge_tile(p, tile, row, start);
    else
        sort_tile(p, tile, row, start);
}
