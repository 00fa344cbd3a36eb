/* A part of products_template.h: the micro-kernel, which keeps a tile of sums in registers, and its packing. */

/* Puts `count` contiguous sums, a constant number, in their place. */
INLINE void PER_DTYPE(put_run)(T *restrict c, const T *restrict sums, bool adds, const int64_t count)
{
    if (!adds) {
        memcpy(c, sums, (size_t)count * sizeof(T));
        return;
    }
    TD_SIMD
    for (int64_t j = 0; j < count; j++)
        c[j] += sums[j];
}

/* Puts a tile that is ragged, or whose rows are not contiguous, in its place. */
__attribute__((noinline)) static void PER_DTYPE(put_edge)(const td_gemm *g, const T *restrict sums, T *restrict c,
                                                          int rows, int64_t width)
{
    int64_t row = g->c_row, column = g->c_column, done = 0;
    bool adds = g->adds;
    UNROLL
    for (int64_t run = PANEL / 2; run > 0; run /= 2) {
        if (column != 1 || !(width & run))
            continue;
        for (int r = 0; r < rows; r++)
            PER_DTYPE(put_run)(c + r * row + done, sums + r * PANEL + done, adds, run);
        done += run;
    }
    for (int64_t j = done; j < width; j++)
        for (int r = 0; r < rows; r++)
            PER_DTYPE(put_run)(c + r * row + j * column, sums + r * PANEL + j, adds, 1);
}

INLINE void PER_DTYPE(put_tile)(const td_gemm *g, V sums[TD_TILE_ROWS][TILE_VECTORS], T *c, int64_t width,
                                const int rows, const int vectors)
{
    V spilled[TD_TILE_ROWS][TILE_VECTORS];
    bool whole = g->c_column == 1 && width == vectors * LANES;
    T *to = whole ? c : (T *)spilled;
    int64_t row = whole ? g->c_row : PANEL;
    if (whole && g->adds) {
        UNROLL
        for (int r = 0; r < rows; r++) {
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[r][v] = PER_DTYPE(load)(c + r * row + v * LANES) + sums[r][v];
        }
    }
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            PER_DTYPE(store)(to + r * row + v * LANES, sums[r][v]);
    }
    if (!whole)
        PER_DTYPE(put_edge)(g, to, c, rows, width);
}

/* Adds the products of one column of `a` and one row of `b`. */
INLINE void PER_DTYPE(add_step)(V sums[TD_TILE_ROWS][TILE_VECTORS], const T *a, int64_t a_row, const T *b,
                                const int rows, const int vectors)
{
    V line[TILE_VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++)
        line[v] = PER_DTYPE(load)(b + v * LANES);
    UNROLL
    for (int r = 0; r < rows; r++) {
        V repeated = a[r * a_row] - (V){0};
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r][v] = MULTIPLY_ADD(repeated, line[v], sums[r][v]);
    }
}

/* A tile that `fetches` asks for the next strip's rows of `a` as it goes, since they are too short for the hardware to
 * see them coming. */
INLINE void PER_DTYPE(tile)(const td_gemm *g, const T *a, const T *b, T *c, int64_t width, bool fetches, const int rows,
                            const int vectors)
{
    enum { LINE = TD_CACHE_LINE / sizeof(T) };
    V sums[TD_TILE_ROWS][TILE_VECTORS];
    UNROLL
    for (int r = 0; r < rows; r++) {
        __builtin_prefetch(c + r * g->c_row + (width - 1) * g->c_column, 1);
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r][v] = (V){0};
    }
    int64_t a_row = g->a_row, a_column = g->a_column, b_row = g->b_row, left = g->depth;
    for (; fetches && left >= LINE; left -= LINE) {
        UNROLL
        for (int r = 0; r < rows; r++)
            __builtin_prefetch(a + (rows + r) * a_row, 0, 2);
        for (int k = 0; k < LINE; k++, a += a_column, b += b_row)
            PER_DTYPE(add_step)(sums, a, a_row, b, rows, vectors);
    }
    for (; left > 0; left--, a += a_column, b += b_row)
        PER_DTYPE(add_step)(sums, a, a_row, b, rows, vectors);
    PER_DTYPE(put_tile)(g, sums, c, width, rows, vectors);
}

/* A few rows of `a` stay in the first level of cache while the panels of `b` go by from the second. */
INLINE void PER_DTYPE(strip)(const td_gemm *g, const T *a, T *c, const int rows)
{
    const T *b = (const T *)g->b;
    for (int64_t left = g->columns; left > 0; left -= PANEL, b += g->b_column, c += PANEL * g->c_column) {
        bool fetches = rows == TD_TILE_ROWS && left <= PANEL;
        if (left > PANEL / 2)
            PER_DTYPE(tile)(g, a, b, c, td_min(left, PANEL), fetches, rows, TILE_VECTORS);
        else if (left > LANES)
            PER_DTYPE(tile)(g, a, b, c, left, fetches, rows, TILE_VECTORS / 2);
        else
            PER_DTYPE(tile)(g, a, b, c, left, fetches, rows, 1);
    }
}

#define STRIP_OF(rows)                                                               \
    static void PASTE(PER_DTYPE(strip), _, rows)(const td_gemm *g, const T *a, T *c) \
    {                                                                                \
        PER_DTYPE(strip)(g, a, c, rows);                                             \
    }
STRIP_OF(1)
STRIP_OF(2)
STRIP_OF(4)
STRIP_OF(6)
#undef STRIP_OF

static void PER_DTYPE(tiles)(const td_gemm *g)
{
    for (int64_t row = 0; row < g->rows;) {
        const T *a = (const T *)g->a + row * g->a_row;
        T *c = (T *)g->c + row * g->c_row;
        /* Two strips of 4 keep more sums in flight than one of 6 and one of 2. */
        int64_t left = g->rows - row, rows = left >= 6 && left != 8 ? 6 : left >= 4 ? 4 : td_min(left, 2);
        (rows == 6   ? PASTE(PER_DTYPE(strip), _, 6)
         : rows == 4 ? PASTE(PER_DTYPE(strip), _, 4)
         : rows == 2 ? PASTE(PER_DTYPE(strip), _, 2)
                     : PASTE(PER_DTYPE(strip), _, 1))(g, a, c);
        row += rows;
    }
}

static void PER_DTYPE(pack)(const td_gemm *g, void *panels)
{
    enum { ROWS_AHEAD = 4 };
    int64_t depth = g->depth, b_row = g->b_row, rest = g->columns & (PANEL - 1), whole = g->columns - rest;
    for (int64_t k = 0; whole > 0 && k < depth; k++) {
        const T *from = (const T *)g->b + k * b_row, *end = from + whole;
        for (T *to = (T *)panels + k * PANEL; from < end; from += PANEL, to += depth * PANEL) {
            UNROLL
            for (int v = 0; v < TILE_VECTORS; v++) {
                if (v * VECTOR_BYTES % TD_CACHE_LINE == 0)
                    __builtin_prefetch(from + ROWS_AHEAD * b_row + v * LANES, 0, 2);
                PER_DTYPE(store)(to + v * LANES, PER_DTYPE(load)(from + v * LANES));
            }
        }
    }
    for (int64_t j = 0; j < (rest > PANEL / 2 ? PANEL : rest); j += LANES) {
        const T *from = (const T *)g->b + whole + td_min(j, rest - 1);
        size_t bytes = (size_t)td_min(td_max(rest - j, 0), LANES) * sizeof(T);
        for (int64_t k = 0; k < depth; k++)
            PER_DTYPE(store)((T *)panels + whole * depth + k * PANEL + j, (V)load_start(from + k * b_row, bytes));
    }
}
