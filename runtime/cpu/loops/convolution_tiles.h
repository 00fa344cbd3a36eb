/*
 * A part of convolutions_template.h: the micro-kernels. They keep a tile of sums in registers as that of products
 * does, but find each term's operands through a table, so that neither the windows nor the weights are packed.
 */

/* ---- Sums from weights: a tile is filters by vectors of pixels ---- */

/* Its last vector has `rest` pixels. */
INLINE void PER_DTYPE(filter_tile)(const td_filtering *f, int64_t filter, int64_t pixel, int64_t rest, const int rows,
                                   const int vectors)
{
    const T *weights[6], *planes = (const T *)f->planes + pixel;
    V sums[6 * TILE_VECTORS];
    UNROLL
    for (int r = 0; r < rows; r++) {
        weights[r] = (const T *)f->weights + (filter + r) * f->weight_filter;
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r * vectors + v] = (f->bias ? ((const T *)f->bias)[filter + r] : 0) - (V){0};
    }
    for (const td_term *term = f->terms, *end = term + f->depth; term < end; term++) {
        V line[4 * TILE_VECTORS];
        UNROLL
        for (int v = 0; v < vectors; v++)
            line[v] = PER_DTYPE(load)(planes + term->pixels + v * LANES);
        UNROLL
        for (int r = 0; r < rows; r++) {
            V repeated = weights[r][term->weight] - (V){0};
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[r * vectors + v] = MULTIPLY_ADD(repeated, line[v], sums[r * vectors + v]);
        }
    }
    bool adds = f->adds;
    int64_t pitch = f->sum_filter;
    T *to = (T *)f->sums + filter * pitch + pixel;
    UNROLL
    for (int r = 0; r < rows; r++, to += pitch) {
        UNROLL
        for (int v = 0; v < vectors; v++) {
            V sum = sums[r * vectors + v];
            if (v == vectors - 1 && rest < LANES)
                PER_DTYPE(store_start)(to + v * LANES, sum, rest, adds);
            else
                PER_DTYPE(store)(to + v * LANES, adds ? PER_DTYPE(load)(to + v * LANES) + sum : sum);
        }
    }
}

/* Does as many tiles of this width as there are vectors for, and gives the pixel that it has come to. */
INLINE int64_t PER_DTYPE(filter_tiles)(const td_filtering *f, int64_t filter, int64_t pixel, const int rows,
                                       const int vectors)
{
    for (int64_t rest; (rest = f->pixels - pixel - (vectors - 1) * LANES) > 0; pixel += vectors * LANES)
        PER_DTYPE(filter_tile)(f, filter, pixel, rest, rows, vectors);
    return pixel;
}

/* Fewer filters leave registers for more pixels. */
#define FILTER_STRIP(rows, widest)                                                             \
    static void PASTE(PER_DTYPE(filter_strip), _, rows)(const td_filtering *f, int64_t filter) \
    {                                                                                          \
        int64_t pixel = PER_DTYPE(filter_tiles)(f, filter, 0, rows, widest);                   \
        pixel = (widest) > 4 ? PER_DTYPE(filter_tiles)(f, filter, pixel, rows, 4) : pixel;     \
        pixel = (widest) > 2 ? PER_DTYPE(filter_tiles)(f, filter, pixel, rows, 2) : pixel;     \
        PER_DTYPE(filter_tiles)(f, filter, pixel, rows, 1);                                    \
    }
FILTER_STRIP(1, 8)
FILTER_STRIP(2, 2 * TILE_VECTORS)
FILTER_STRIP(4, 3)
FILTER_STRIP(6, TILE_VECTORS)
#undef FILTER_STRIP

static void PER_DTYPE(filter)(const td_filtering *f)
{
    for (int64_t filter = 0, rows; filter < f->filters; filter += rows) {
        int64_t left = f->filters - filter;
        rows = left >= 6 && left != 8 ? 6 : left >= 4 ? 4 : td_min(left, 2);
        (rows == 6   ? PASTE(PER_DTYPE(filter_strip), _, 6)
         : rows == 4 ? PASTE(PER_DTYPE(filter_strip), _, 4)
         : rows == 2 ? PASTE(PER_DTYPE(filter_strip), _, 2)
                     : PASTE(PER_DTYPE(filter_strip), _, 1))(f, filter);
    }
}

/* ---- Weights from sums: a tile is filters by terms, and each of its vectors is a dot product along the pixels ---- */

INLINE void PER_DTYPE(correlate_tile)(const td_filtering *f, int64_t filter, int64_t first, const int rows,
                                      const int terms)
{
    const T *sums[4], *planes[9];
    V totals[12];
    int64_t whole = (f->pixels - 1) & -LANES, count = td_min(f->depth - first, terms);
    UNROLL
    for (int r = 0; r < rows; r++)
        sums[r] = (const T *)f->sums + (filter + r) * f->sum_filter;
    UNROLL
    for (int t = 0; t < terms; t++)
        planes[t] = (const T *)f->planes + f->terms[first + td_min(t, count - 1)].pixels;

    /* The ragged end goes first, while there are registers for its mask. */
    MASK keep = LANE_NUMBERS < (WHOLE)(f->pixels - whole);
    UNROLL
    for (int r = 0; r < rows; r++) {
        V sum = (V)load_start(sums[r] + whole, (size_t)(f->pixels - whole) * sizeof(T));
        UNROLL
        for (int t = 0; t < terms; t++)
            totals[r * terms + t] = sum * (V)((MASK)PER_DTYPE(load)(planes[t] + whole) & keep);
    }
    for (int64_t pixel = 0; pixel < whole; pixel += LANES) {
        V line[9];
        UNROLL
        for (int t = 0; t < terms; t++)
            line[t] = PER_DTYPE(load)(planes[t] + pixel);
        UNROLL
        for (int r = 0; r < rows; r++) {
            V sum = PER_DTYPE(load)(sums[r] + pixel);
            UNROLL
            for (int t = 0; t < terms; t++)
                totals[r * terms + t] = MULTIPLY_ADD(sum, line[t], totals[r * terms + t]);
        }
    }
    bool adds = f->adds;
    UNROLL
    for (int r = 0; r < rows; r++) {
        T *to = (T *)f->weights + (filter + r) * f->weight_filter + first;
        UNROLL
        for (int t = 0; t < terms; t++)
            if (t < count)
                to[t] = (adds ? to[t] : 0) + PER_DTYPE(add_lanes)(totals[r * terms + t]);
    }
}

static void PER_DTYPE(correlate)(const td_filtering *f)
{
    int64_t filter = 0;
    for (; filter + 4 <= f->filters; filter += 4)
        for (int64_t first = 0; first < f->depth; first += 3)
            PER_DTYPE(correlate_tile)(f, filter, first, 4, 3);
    for (; filter < f->filters; filter++)
        for (int64_t first = 0; first < f->depth; first += 9)
            PER_DTYPE(correlate_tile)(f, filter, first, 1, 9);
}
