/* A part of products_template.h: the micro-kernel, which keeps a tile of sums in registers, and its packing. */

/* Puts a tile that is ragged, or whose rows are not contiguous, in its place. */
__attribute__((noinline)) static void PER_DTYPE(put_edge)(const td_gemm *g, const T *restrict sums, T *restrict c,
                                                          int rows, int64_t width)
{
    int64_t row = g->c_row, column = g->c_column;
    bool adds = g->adds;
    for (int r = 0; r < rows; r++, sums += PANEL, c += row) {
        int64_t j = 0;
        for (; column == 1 && j + LANES <= width; j += LANES) {
            V sum = PER_DTYPE(load)(sums + j);
            PER_DTYPE(store)(c + j, adds ? PER_DTYPE(load)(c + j) + sum : sum);
        }
        for (; j < width; j++)
            c[j * column] = adds ? c[j * column] + sums[j] : sums[j];
    }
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

INLINE void PER_DTYPE(tile)(const td_gemm *g, const T *a, const T *b, T *c, int64_t width, const int rows,
                            const int vectors)
{
    V sums[TD_TILE_ROWS][TILE_VECTORS];
    UNROLL
    for (int r = 0; r < rows; r++) {
        __builtin_prefetch(c + r * g->c_row + (width - 1) * g->c_column, 1);
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r][v] = (V){0};
    }
    int64_t a_row = g->a_row, a_column = g->a_column, b_row = g->b_row;
    for (int64_t left = g->depth; left > 0; left--, a += a_column, b += b_row) {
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
    PER_DTYPE(put_tile)(g, sums, c, width, rows, vectors);
}

/* A few rows of `a` stay in the first level of cache while the panels of `b` go by from the second. */
INLINE void PER_DTYPE(strip)(const td_gemm *g, const T *a, T *c, const int rows)
{
    const T *b = (const T *)g->b;
    for (int64_t left = g->columns; left > 0; left -= PANEL, b += g->b_column, c += PANEL * g->c_column) {
        if (left > PANEL / 2)
            PER_DTYPE(tile)(g, a, b, c, td_min(left, PANEL), rows, TILE_VECTORS);
        else if (left > LANES)
            PER_DTYPE(tile)(g, a, b, c, left, rows, TILE_VECTORS / 2);
        else
            PER_DTYPE(tile)(g, a, b, c, left, rows, 1);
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
    int64_t depth = g->depth, columns = g->columns, b_row = g->b_row, whole = columns - columns % PANEL;
    const T *b = (const T *)g->b;
    for (int64_t k = 0; k < depth; k++, b += b_row) {
        T *to = (T *)panels + k * PANEL;
        for (int64_t j = 0; j < whole; j += PANEL, to += depth * PANEL) {
            UNROLL
            for (int v = 0; v < TILE_VECTORS; v++)
                PER_DTYPE(store)(to + v * LANES, PER_DTYPE(load)(b + j + v * LANES));
        }
        for (int64_t j = whole; whole < columns && j < whole + PANEL; j += LANES) {
            size_t bytes = (size_t)td_min(td_max(columns - j, 0), LANES) * sizeof(T);
            PER_DTYPE(store)(to + (j - whole), (V)load_start(b + td_min(j, columns - 1), bytes));
        }
    }
}
