/* A part of products_template.h: the products that would leave most of a tile empty. */

/* ---- A matrix and a vector ---- */

/* Several rows at once, `gap` apart, share each load of the vector, and draw more from memory than one stream would. */
INLINE void PER_DTYPE(dot_rows)(const td_gemm *g, int64_t first, int64_t gap, const int rows)
{
    const T *a = (const T *)g->a + first * g->a_row, *b = (const T *)g->b;
    int64_t a_row = gap * g->a_row, depth = g->depth, k = 0;
    V even[4] = {{0}}, odd[4] = {{0}};
    for (; k + 2 * LANES <= depth; k += 2 * LANES) {
        V x = PER_DTYPE(load)(b + k), y = PER_DTYPE(load)(b + k + LANES);
        UNROLL
        for (int r = 0; r < rows; r++) {
            even[r] = MULTIPLY_ADD(PER_DTYPE(load)(a + r * a_row + k), x, even[r]);
            odd[r] = MULTIPLY_ADD(PER_DTYPE(load)(a + r * a_row + k + LANES), y, odd[r]);
        }
    }
    for (; k < depth; k += LANES) {
        size_t bytes = (size_t)td_min(depth - k, LANES) * sizeof(T);
        V x = (V)load_start(b + k, bytes);
        UNROLL
        for (int r = 0; r < rows; r++)
            even[r] = MULTIPLY_ADD((V)load_start(a + r * a_row + k, bytes), x, even[r]);
    }
    UNROLL
    for (int r = 0; r < rows; r++) {
        T *c = (T *)g->c + (first + r * gap) * g->c_row, sum = PER_DTYPE(add_lanes)(even[r] + odd[r]);
        *c = g->adds ? *c + sum : sum;
    }
}

/* Each stream goes through a quarter of the rows. With neighbours, the prefetchers would start again at every row. */
static void PER_DTYPE(dots)(const td_gemm *g)
{
    int64_t row = 0;
    for (int64_t gap; g->rows - row >= 4; row += 4 * gap) {
        gap = ((g->rows - row) / 4 - 1) | 1; /* odd, lest the streams compete for the same sets */
        for (int64_t i = 0; i < gap; i++)
            PER_DTYPE(dot_rows)(g, row + i, gap, 4);
    }
    for (; row < g->rows; row++)
        PER_DTYPE(dot_rows)(g, row, 0, 1);
}

/* ---- Tiny products, where the whole of `b` is in registers, a row to each ---- */

typedef T PER_DTYPE(quad) __attribute__((vector_size(TD_TINY * sizeof(T))));

INLINE void PER_DTYPE(one_tiny)(const td_gemm *g, const T *a, const T *b, T *c, const int columns, const int depth)
{
    PER_DTYPE(quad) lines[TD_TINY];
    int64_t step = g->b_column;
    UNROLL
    for (int k = 0; k < depth; k++, b += g->b_row) {
        if (columns == TD_TINY && step == 1)
            memcpy(&lines[k], b, sizeof *lines);
        else
            lines[k] = (PER_DTYPE(quad)){b[0], columns > 1 ? b[step] : 0, columns > 2 ? b[2 * step] : 0,
                                         columns > 3 ? b[3 * step] : 0};
    }
    for (int64_t r = 0; r < g->rows; r++, a += g->a_row, c += g->c_row) {
        PER_DTYPE(quad) sum = a[0] * lines[0];
        UNROLL
        for (int k = 1; k < depth; k++)
            sum += a[k * g->a_column] * lines[k];
        if (columns == TD_TINY && g->c_column == 1) {
            memcpy(c, &sum, sizeof sum);
            continue;
        }
        UNROLL
        for (int j = 0; j < columns; j++)
            c[j * g->c_column] = sum[j];
    }
}

INLINE void PER_DTYPE(tiny_of_size)(td_gemm g, int64_t count, td_starts step, const int columns, const int depth)
{
    for (int64_t i = 0; i < count; i++)
        PER_DTYPE(one_tiny)
    (&g, (const T *)g.a + i * step.a, (const T *)g.b + i * step.b, (T *)g.c + i * step.c, columns, depth);
}

INLINE void PER_DTYPE(tiny_of_width)(const td_gemm *g, int64_t count, td_starts step, const int columns)
{
    if (g->depth == 4)
        PER_DTYPE(tiny_of_size)(*g, count, step, columns, 4);
    else if (g->depth == 3)
        PER_DTYPE(tiny_of_size)(*g, count, step, columns, 3);
    else if (g->depth == 2)
        PER_DTYPE(tiny_of_size)(*g, count, step, columns, 2);
    else
        PER_DTYPE(tiny_of_size)(*g, count, step, columns, 1);
}

static void PER_DTYPE(tiny)(const td_gemm *g, int64_t count, td_starts step)
{
    if (g->columns == 4)
        PER_DTYPE(tiny_of_width)(g, count, step, 4);
    else if (g->columns == 3)
        PER_DTYPE(tiny_of_width)(g, count, step, 3);
    else if (g->columns == 2)
        PER_DTYPE(tiny_of_width)(g, count, step, 2);
    else
        PER_DTYPE(tiny_of_width)(g, count, step, 1);
}
